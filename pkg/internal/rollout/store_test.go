package rollout

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/secret-courier/secret-courier/internal/kube"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/content"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// storedVersion is on hubs. Every later release must understand it.
func storedVersion() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: "token-d4250d56d6a2fee5-v2", ResourceVersion: "1", Labels: map[string]string{"version.secret-courier.io/number": "2"},
			Annotations: map[string]string{
				"version.secret-courier.io/source": "team/token", "version.secret-courier.io/state": storedState,
				"version.secret-courier.io/layout": `{"type":"Opaque","annotations":{"secret-courier.io/from":"db,for-${cluster.name}"},"inputs":[{"name":"db","type":"Opaque"}]}`,
			},
		},
		Type: "secret-courier.io/version", Data: map[string][]byte{"1.token": []byte("x")},
	}
}

func TestAStoredVersionIsUnderstood(t *testing.T) {
	g := NewWithT(t)
	v, isVersion := parseObject(storedVersion())
	g.Expect(isVersion).To(BeTrue())
	g.Expect(v.source).To(Equal(name))
	g.Expect(v.state.Wave).To(Equal(1))
	g.Expect(v.content.Inputs).To(ConsistOf(source.StagedInput{Name: "db", Type: corev1.SecretTypeOpaque}))
	g.Expect(v.content.ChangedKeys(nil)).To(ConsistOf("+token"))
}

// copyFrom returns the name and the content that a stored version gives a cluster, while its source asks for a kind.
func copyFrom(g Gomega, version *source.Staged, kind source.Kind, cluster string) (string, *content.Template) {
	src := source.Parse(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Annotations: map[string]string{
			api.AnnotationClusters: cluster, api.AnnotationKind: kind.String(), api.AnnotationKeys: "token",
		}},
		Data: map[string][]byte{"token": []byte("present")},
	}, time.Time{})
	g.Expect(src.Err).To(Succeed())
	src = src.WithVersion(version, time.Time{})
	src = src.Compose(src.Bind(fixtures.Cluster(cluster), nil), time.Time{})
	g.Expect(src.Template).NotTo(BeNil())
	return src.Spec.CopyName, src.Template
}

func TestAStoredVersionWithoutAKindIsOfSecrets(t *testing.T) {
	g := NewWithT(t)
	v, _ := parseObject(storedVersion())
	g.Expect(v.content.Keeps).To(BeFalse())
	version := v.content.With([]source.Entry{{Input: "for-east"}})
	copyName, template := copyFrom(g, version, source.ConfigMap, "east")
	g.Expect(copyName).To(Equal("token"))
	g.Expect(template.Type()).To(Equal(corev1.SecretTypeOpaque))
}

func TestAStoredVersionOfConfigMapsWithAnOverlapIsUnderstood(t *testing.T) {
	// These forms are on hubs. Every later release must understand them.
	const (
		layout = `{"type":"Opaque","configMap":true,"annotations":{"secret-courier.io/from":"root,for-${cluster.name}?",` +
			`"secret-courier.io/keys":"ca.crt","secret-courier.io/merge":"ca.crt"},"inputs":[{"name":"root","type":"Opaque"}],"keeps":true}`
		entriesFormat = `{"input":"for-east"}
{"input":"for-west"}
{"cluster":"team/east","kept":{"ca.crt":"%s"}}
{"cluster":"team/west"}
`
	)
	g, end := NewWithT(t), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	present, onAll, onEast := fixtures.Authority("present", end), fixtures.Authority("on all", end), fixtures.Authority("on east", end)
	entries := fmt.Sprintf(entriesFormat, base64.StdEncoding.EncodeToString([]byte(onEast)))
	head, part := storedVersion(), newSecret(name, identity{number: 2}, 1)
	head.Annotations["version.secret-courier.io/layout"], head.Annotations["version.secret-courier.io/entries"] = layout, fmt.Sprint(len(entries))
	head.Data = map[string][]byte{"1.ca.crt": []byte(present), "kept.ca.crt": []byte(onAll)}
	part.Annotations["version.secret-courier.io/part"], part.Data = "1", map[string][]byte{"entries": []byte(entries)}
	var all objects
	for _, secret := range []*corev1.Secret{head, part} {
		o, isVersion := parseObject(secret)
		g.Expect(isVersion).To(BeTrue())
		all = append(all, o)
	}
	version := all.load(nil).contents[2]
	g.Expect(encode(version.Layout)).To(MatchJSON(layout))
	g.Expect(string(encodeEntries(version.Entries))).To(Equal(entries))

	for cluster, want := range map[string][]string{"east": {present, onAll, onEast}, "west": {present, onAll}} {
		copyName, template := copyFrom(g, version, source.Secret, cluster)
		g.Expect(copyName).To(Equal("configmap/token"))
		g.Expect(template.Type()).To(Equal(content.TypeConfigMap))
		bundle := string(template.On(id(cluster)).Data()["ca.crt"])
		g.Expect(strings.SplitAfter(bundle, "-----END CERTIFICATE-----\n")).To(ConsistOf(append(want, "")), cluster)
	}
}

// storedEntries is on hubs. Every later release must understand it.
const storedEntries = `{"input":"for-east","type":"Opaque","data":{"own":"eA=="}}
{"input":"for-west"}
{"cluster":"team/east","labels":{"ring":"dev"}}
`

func TestOnlyTheEntriesThatAVersionCountsAreRead(t *testing.T) {
	g, head, part := NewWithT(t), storedVersion(), newSecret(name, identity{number: 2}, 1)
	head.Annotations["version.secret-courier.io/entries"] = fmt.Sprint(len(storedEntries))
	part.Annotations["version.secret-courier.io/part"], part.Data = "1", map[string][]byte{"entries": []byte(storedEntries + `{"input":"torn`)}
	var all objects
	for _, secret := range []*corev1.Secret{head, part} {
		g.Expect(all.load(nil).state).To(BeNil(), "a version that lacks a part is not in force")
		o, isVersion := parseObject(secret)
		g.Expect(isVersion).To(BeTrue())
		all = append(all, o)
	}
	g.Expect(part.Name).To(Equal("token-d4250d56d6a2fee5-v2.1"))
	g.Expect(string(encodeEntries(all.load(nil).contents[2].Entries))).To(Equal(storedEntries))
}

func TestANamespaceHasABudget(t *testing.T) {
	g, store, large := NewWithT(t), newStore(nil, "system"), source.NewStaged(source.Layout{}, map[string][]byte{"data": make([]byte, 1<<20)})
	list := &corev1.SecretList{}
	for i := range 29 {
		secret, of := storedVersion(), model.Key{Namespace: "team", Name: fmt.Sprint("source-", i)}
		secret.Name, secret.Annotations[annotationSource], secret.Data = objectName(of, identity{number: 2}, 0), of.String(), large.Data
		list.Items = append(list.Items, *secret)
	}
	g.Expect(store.mirror.List(t.Context(), kube.NewFeed(fixedList{list: list}, metav1.ListOptions{}))).To(Succeed())
	g.Expect(store.checkBudget(name, large)).To(HaveField("Reason", api.ReasonForbidden))
	g.Expect(store.checkBudget(model.Key{Namespace: "team", Name: "source-0"}, large)).To(Succeed())
	g.Expect(store.checkBudget(model.Key{Namespace: "other", Name: "token"}, large)).To(Succeed())
}

type deletionLog struct {
	typedcorev1.SecretInterface
	names []string
}

func (l *deletionLog) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	l.names = append(l.names, name)
	return nil
}

func TestTheVersionWithTheStateIsDeletedLast(t *testing.T) {
	g, log := NewWithT(t), &deletionLog{}
	head := func(number int) *object {
		return &object{name: model.Key{Name: fmt.Sprint("v", number)}, identity: identity{number: number}}
	}
	stored := objects{head(3), head(1), head(2)}
	stored[0].state = &State{}
	g.Expect(newStore(log, "system").deleteUnneeded(t.Context(), stored)).To(Succeed())
	g.Expect(log.names).To(Equal([]string{"v1", "v2", "v3"}))
}

// fixedList is a client that only ever lists these.
type fixedList struct {
	typedcorev1.SecretInterface
	list *corev1.SecretList
}

func (f fixedList) List(context.Context, metav1.ListOptions) (*corev1.SecretList, error) {
	return f.list, nil
}
func (fixedList) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return watch.NewEmptyWatch(), nil
}
