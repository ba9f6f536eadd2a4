package writer_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/report/writer"
)

// output is the ConfigMap system/output on a scripted hub, where it holds "old" with somebody else's label.
type output struct {
	*WithT
	*fixtures.Server
	writer *writer.Writer[string, *corev1.ConfigMap]
	wanted atomic.Pointer[string]
	errors atomic.Int32
	stop   func()
}

func configMap(version, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "output", ResourceVersion: version, Labels: map[string]string{"theirs": "true"}},
		Data:       map[string]string{"text": text},
	}
}

func withOutput(t *testing.T, list func(*fixtures.Request), test func(*output)) {
	synctest.Test(t, func(t *testing.T) {
		o := &output{WithT: NewWithT(t), Server: fixtures.NewServer(t)}
		o.wanted.Store(new("old"))
		o.On("hub list *", list)
		client := typedcorev1.NewForConfigOrDie(&rest.Config{Host: "https://hub.invalid", Transport: o.Server, QPS: -1}).ConfigMaps("system")
		store := writer.NewStore(writer.StoreOptions[string, *corev1.ConfigMap]{
			Feeds:   kube.Feeds{metav1.NamespaceAll: kube.NewFeed(client, metav1.ListOptions{})},
			In:      func(string) writer.Client[*corev1.ConfigMap] { return client },
			KeyOf:   func(object *corev1.ConfigMap) (string, bool) { return object.Name, true },
			Content: func(object *corev1.ConfigMap) []byte { return []byte(object.Data["text"]) },
		})
		o.writer = writer.New(writer.Options[string, *corev1.ConfigMap]{
			Name: "test", Follow: store.Follow, Keys: func() []string { return []string{"output"} }, Workers: 1, Flush: time.Second,
			Write: func(ctx context.Context, _ string) error {
				object := configMap("", *o.wanted.Load())
				object.Labels = nil
				return store.Put(ctx, object)
			},
		})
		log := funcr.New(func(_, line string) {
			if strings.Contains(line, `"error"=`) {
				o.errors.Add(1)
			}
		}, funcr.Options{})
		ctx, cancel := context.WithCancel(logr.NewContext(t.Context(), log))
		var running sync.WaitGroup
		running.Go(func() { o.Expect(o.writer.Run(ctx)).To(Succeed()) })
		o.stop = func() { cancel(); running.Wait() }
		defer o.stop()
		time.Sleep(time.Second)
		test(o)
	})
}

var hasOld = fixtures.Listing(configMap("1", "old"))

func (o *output) want(text string, delay time.Duration) {
	o.wanted.Store(&text)
	o.writer.Enqueue("output", delay, writer.Usual)
}

func TestWhatIsStoredAlreadyCostsNoRequestWhateverOthersHaveAdded(t *testing.T) {
	withOutput(t, hasOld, func(o *output) {
		o.Expect(o.Count("hub * configmaps system/*") + o.Count("hub create *")).To(BeZero())
	})
}

func TestChangesWithinTheDelayMakeOneWrite(t *testing.T) {
	withOutput(t, hasOld, func(o *output) {
		o.On("hub update *", func(r *fixtures.Request) { r.Reply(configMap("11", "third")) })
		for _, text := range []string{"first", "second", "third"} {
			o.want(text, time.Second)
			time.Sleep(time.Second / 4)
		}
		o.Expect(o.Count("hub update *")).To(BeZero())
		time.Sleep(time.Second / 4)
		o.Expect(o.Count("hub update *")).To(Equal(1))
		o.want("third", 0)
		o.Expect(o.Count("hub update *")).To(Equal(1))
	})
}

func TestAWriteWithoutAnAnswerIsNotTakenToHaveFailed(t *testing.T) {
	withOutput(t, hasOld, func(o *output) {
		o.want("new", 0)
		lost := o.Take("hub update *")
		o.wanted.Store(new("old"))
		lost.Fail(errors.New("cut off"))
		time.Sleep(time.Second)
		// The watch has brought nothing, so by that the object is as it should be.
		o.Take("hub get *").Reply(configMap("11", "new"))
		o.Take("hub update *").Reply(configMap("12", "old"))
	})
}

func TestFailuresBackOffAndAreLoggedOnce(t *testing.T) {
	withOutput(t, hasOld, func(o *output) {
		o.On("hub get *", func(r *fixtures.Request) { r.Reply(configMap("1", "old")) })
		o.On("hub update *", fixtures.Refusing(http.StatusForbidden))
		o.want("new", 0)
		time.Sleep(9 * time.Second)
		o.Expect(o.Count("hub update *")).To(BeNumerically("~", 5, 1))
		o.Expect(o.errors.Load()).To(BeEquivalentTo(1))
	})
}

func TestNothingIsWrittenUntilTheObjectsCanBeListed(t *testing.T) {
	withOutput(t, fixtures.Refusing(http.StatusForbidden), func(o *output) {
		time.Sleep(time.Minute)
		o.Expect(o.Count("hub create *")).To(BeZero())
		o.Expect(o.errors.Load()).To(BeEquivalentTo(1))
		o.On("hub list *", fixtures.Listing())
		time.Sleep(3 * time.Second)
		o.Expect(o.Open("hub create *")).To(HaveLen(1))
	})
}

func TestAShutdownWritesWhatIsStillDue(t *testing.T) {
	withOutput(t, hasOld, func(o *output) {
		o.On("hub update *", func(r *fixtures.Request) { r.Reply(configMap("11", "new")) })
		o.want("new", time.Hour)
		o.stop()
		o.Expect(o.Count("hub update *")).To(Equal(1))
	})
}
