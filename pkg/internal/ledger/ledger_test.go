package ledger

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	git   = model.Key{Namespace: "team", Name: "git"}
)

// hubWith returns a snapshot that has team/git, after a change to its Secret.
func hubWith(change func(*corev1.Secret)) *routing.Snapshot {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: git.Namespace, Name: git.Name, UID: "uid", Annotations: map[string]string{api.AnnotationClusters: "edge"}},
		Data:       map[string][]byte{"token": []byte("one")},
	}
	change(secret)
	return &routing.Snapshot{Sources: map[model.Key]*source.Source{git: source.Parse(secret, epoch)}}
}

func asItIs(*corev1.Secret) {}

func rotatedTo(token string) func(*corev1.Secret) {
	return func(secret *corev1.Secret) { secret.Data["token"] = []byte(token) }
}

func readParts(texts map[int][]byte) Contents {
	parts := map[int]*part{}
	for index, text := range texts {
		parts[index], _ = unpack(pack(text))
	}
	return join(parts)
}

const storedLedger = `{
	"count": 1, "incomplete": true,
	"sources": {"team/git": {
		"uid": "uid", "onDelete": "keep", "movable": true, "request": "accept 0 0 nonce", "promoted": "2026-01-01T00:00:00Z",
		"end": "deleted", "ended": "2026-01-01T00:00:00Z", "cleared": "2026-01-01T00:00:00Z",
		"accepted": {
			"clusters": ["edge"], "clusterSelector": "ring=prod", "clusterNamespaces": ["fleet-*"], "excludeClusters": ["lab"],
			"namespaces": ["apps"], "namespaceSelector": "*", "excludeNamespaces": ["kube-*"], "from": ["for-${cluster.name}?"]}}},
	"clusters": {"fleet/edge": {"labels": {"ring": {"value": "prod", "from": "Cluster/edge", "overrides": ["dev"]}}, "deregistered": "2026-01-01T00:00:00Z"}},
	"newData": {"team/git": "2026-01-01T00:00:00Z"},
	"deletions": {"fleet/edge": [{"copy": "apps/git", "source": "team/git", "at": "2026-01-01T00:00:00Z", "sourceGone": true}]}
}`

func TestTheStoredLedger(t *testing.T) {
	g := NewWithT(t)
	targeting := hubWith(func(secret *corev1.Secret) {
		for key, value := range map[string]string{
			"cluster-selector": "ring=prod", "cluster-namespaces": "fleet-*", "exclude-clusters": "lab",
			"namespaces": "apps", "namespace-selector": "*", "exclude-namespaces": "kube-*", "from": "For-${cluster.name}?",
		} {
			secret.Annotations[api.Prefix+key] = value
		}
	}).Sources[git].Spec.Targeting()
	contents := Contents{
		Ledger: routing.Ledger{Incomplete: true, NewData: map[model.Key]time.Time{git: epoch}, Sources: map[model.Key]*routing.Remembered{git: {
			UID: "uid", OnDelete: source.Keep, Accepted: targeting, Movable: true, Request: "accept 0 0 nonce", Promoted: epoch,
			End: routing.Deleted, Ended: epoch, Cleared: epoch,
		}}},
		Deletions: map[remote.ID][]model.Deletion{remote.ParseID("fleet/edge"): {{Key: model.ParseKey("apps/git"), Source: git, At: epoch, SourceGone: true}}},
	}
	contents.Clusters = map[remote.ID]*routing.LentLabels{remote.ParseID("fleet/edge"): {
		Labels: map[string]routing.LentLabel{"ring": {Value: "prod", From: "Cluster/edge", Overrides: []string{"dev"}}}, Deregistered: epoch,
	}}
	g.Expect(readParts(map[int][]byte{0: []byte(storedLedger)})).To(Equal(contents))
	g.Expect(split(contents, 0)).To(HaveKeyWithValue(0, MatchJSON(storedLedger)))
	g.Expect(readParts(map[int][]byte{0: []byte(`{"count": 2}`), 1: []byte("damaged")}).Incomplete).To(BeTrue())
}

func TestTheStoredLedgerSaysWhoHasHadConfigMaps(t *testing.T) {
	const stored = `{"count": 1, "sources": {"team/git": {"uid": "uid", "hadConfigMaps": true}}}`
	g := NewWithT(t)
	contents := readParts(map[int][]byte{0: []byte(stored)})
	g.Expect(contents.Sources).To(HaveKeyWithValue(git, &routing.Remembered{UID: "uid", HadConfigMaps: true}))
	g.Expect(split(contents, 0)).To(HaveKeyWithValue(0, MatchJSON(stored)))
	g.Expect(readParts(map[int][]byte{0: []byte(storedLedger)}).Sources[git].HadConfigMaps).To(BeFalse(), "an entry without the field has had only Secrets")
}

func TestNoPartOutgrowsAConfigMap(t *testing.T) {
	for name, entries := range map[string]struct{ small, large int }{
		"many small entries":                  {small: 8000},
		"entries that are larger than a part": {small: 20, large: 3},
		"one of those among many":             {small: 8000, large: 1},
	} {
		t.Run(name, func(t *testing.T) {
			g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
			contents := Contents{Ledger: routing.Ledger{Sources: map[model.Key]*routing.Remembered{}}}
			for i := range entries.small {
				contents.Sources[model.Key{Namespace: "team", Name: fmt.Sprint("source-", i)}] = &routing.Remembered{End: routing.Deleted, Ended: epoch}
			}
			// Each has as many names as an annotation can, and JSON makes them four times as long.
			for i := range entries.large {
				accepted := &source.Targeting{}
				for range 256 {
					accepted.Clusters = append(accepted.Clusters, strings.Repeat("<", 600)+strings.Map(func(rune) rune { return 'a' + random.Int32N(26) }, strings.Repeat("x", 400)))
				}
				contents.Sources[model.Key{Namespace: "large", Name: fmt.Sprint(i)}] = &routing.Remembered{Accepted: accepted}
			}
			texts := split(contents, 0)
			for _, text := range texts {
				g.Expect(len(pack(text))).To(BeNumerically("<", 512<<10))
			}
			g.Expect(len(texts)).To(BeNumerically("<=", 16), "a large entry must not spread the small ones over many ConfigMaps")
			g.Expect(len(readParts(texts).Sources) - len(contents.Sources)).To(BeZero())
		})
	}
}

func TestACrashWhileThePartsAreDoubledLosesNothing(t *testing.T) {
	g, contents := NewWithT(t), Contents{Ledger: routing.Ledger{Sources: map[model.Key]*routing.Remembered{}}}
	for i := range 40 {
		contents.Sources[model.Key{Namespace: "team", Name: fmt.Sprint(i)}] = &routing.Remembered{UID: "uid"}
	}
	stored, next := split(contents, 2), split(contents, 8)
	for index := 7; index >= 0; index-- {
		stored[index] = next[index]
		g.Expect(readParts(stored)).To(Equal(contents), "after part %d", index)
	}
}

func TestOnlyTheFirstRotationChangesTheLedger(t *testing.T) {
	g, data, now := NewWithT(t), newDataWatcher(epoch), epoch
	var current routing.Ledger
	changes := func(snapshot *routing.Snapshot) bool {
		d := draft{Ledger: current}
		now = now.Add(time.Minute)
		d.follow(snapshot, now)
		data.follow(&d, snapshot, now)
		current = d.Ledger
		return d.changed()
	}
	g.Expect(changes(hubWith(asItIs))).To(BeTrue())
	g.Expect(changes(hubWith(func(s *corev1.Secret) { s.Labels = map[string]string{"only": "metadata"} }))).To(BeFalse())
	g.Expect(changes(hubWith(rotatedTo("two")))).To(BeTrue())
	g.Expect(current.NewData).To(Equal(map[model.Key]time.Time{git: now}))
	g.Expect(changes(hubWith(rotatedTo("three")))).To(BeFalse())
}

func TestAWriteByTheDatasManagerIsNotTakenForNewData(t *testing.T) {
	snapshot := hubWith(func(secret *corev1.Secret) {
		secret.ManagedFields = []metav1.ManagedFieldsEntry{{Time: new(metav1.NewTime(epoch)), FieldsV1: metav1.NewFieldsV1(`{"f:data":{"f:token":{}}}`)}}
	})
	NewWithT(t).Expect(Preview(epoch, snapshot).NewData).To(BeEmpty())
}

func TestARequestThatCameWithTheSourceIsNoPromotion(t *testing.T) {
	g := NewWithT(t)
	requested := func(nonce string) *routing.Snapshot {
		return hubWith(func(s *corev1.Secret) { s.Annotations[api.AnnotationRolloutRequest] = "accept 0 0 " + nonce })
	}
	g.Expect(Preview(epoch, requested("old")).Sources[git].Promoted).To(BeZero())
	g.Expect(Preview(epoch, requested("old"), requested("new")).Sources[git].Promoted).To(Equal(epoch))
}

func TestASourceThatClusterctlMayHaveMovedUnseenIsKept(t *testing.T) {
	g := NewWithT(t)
	movable := func(s *corev1.Secret) { s.Labels = map[string]string{"clusterctl.cluster.x-k8s.io/move": ""} }
	g.Expect(Preview(epoch, hubWith(movable), &routing.Snapshot{}).Sources[git]).To(And(HaveField("End", routing.Moved), HaveField("OnDelete", source.Keep)))
	deleted := &routing.Snapshot{Departed: map[model.Key]source.Departure{git: {UID: "uid", Watched: true}}}
	g.Expect(Preview(epoch, hubWith(movable), deleted).Sources[git]).To(And(HaveField("End", routing.Deleted), HaveField("OnDelete", source.Delete)))
}

func TestASourceIsForgottenThirtyDaysAfterNoClusterCanHoldIt(t *testing.T) {
	const day = 24 * time.Hour
	g, d := NewWithT(t), draft{Ledger: Preview(epoch, hubWith(asItIs), &routing.Snapshot{})}
	remembersAfter := func(elapsed time.Duration, held bool) bool {
		d.sweep(func(model.Key) bool { return held }, epoch.Add(elapsed))
		return d.Sources[git] != nil
	}
	g.Expect(remembersAfter(100*day, true)).To(BeTrue())
	g.Expect(remembersAfter(101*day, false)).To(BeTrue())
	g.Expect(remembersAfter(130*day, false)).To(BeTrue())
	g.Expect(remembersAfter(131*day, true)).To(BeTrue(), "a copy has turned up again")
	g.Expect(remembersAfter(132*day, false)).To(BeTrue())
	g.Expect(remembersAfter(162*day, false)).To(BeFalse())
}

func TestAReplicaKeepsWhatTheStoredLedgerLacks(t *testing.T) {
	g := NewWithT(t)
	keep := &routing.Snapshot{Departed: map[model.Key]source.Departure{git: {UID: "uid", OnDelete: source.Keep, Watched: true}}}
	own, unseen := Preview(epoch, hubWith(asItIs), keep), Preview(epoch, hubWith(asItIs), &routing.Snapshot{})
	g.Expect(merge(unseen, own, epoch).Sources[git].OnDelete).To(Equal(source.Keep))
	g.Expect(merge(own, unseen, epoch).Sources[git].OnDelete).To(Equal(source.Keep))
	g.Expect(merge(routing.Ledger{}, own, epoch).Sources).To(HaveKey(git))
	g.Expect(merge(routing.Ledger{}, own, epoch.Add(2*Retention)).Sources).To(BeEmpty(), "the other has forgotten it")
}

func TestAReplicaKeepsTheMeaningsThatTheStoredLedgerLacks(t *testing.T) {
	meaning := func(clusters map[string]string) routing.Ledger {
		return routing.Ledger{Sources: map[model.Key]*routing.Remembered{git: {UID: "uid", Meant: &routing.Meanings{Clusters: clusters}}}}
	}
	stored, own := meaning(map[string]string{"shop": "team/c-1"}), meaning(map[string]string{"shop": "team/c-2", "lab": "team/c-3"})
	NewWithT(t).Expect(merge(stored, own, epoch).Sources[git].Meant.Clusters).To(Equal(map[string]string{"shop": "team/c-1", "lab": "team/c-3"}))
}
