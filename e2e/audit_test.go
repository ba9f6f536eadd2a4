package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

// auditOf reads the audit records about a source in home, as "CAUSE KIND/NAME VERSION", from a log in JSON.
func auditOf(controller rig.Controller, source string) func() []string {
	return func() (lines []string) {
		for line := range strings.Lines(controller.Log()) {
			var r struct {
				Audit, Unconfirmed                                     bool
				Cluster, Kind, Namespace, Name, Source, Version, Cause string
			}
			if json.Unmarshal([]byte(line), &r) == nil && r.Audit && r.Source == home+"/"+source && r.Cluster == home+"/east" && r.Namespace == home {
				record := fmt.Sprint(r.Cause, " ", r.Kind, "/", r.Name, " ", r.Version)
				if r.Unconfirmed {
					record += " unconfirmed"
				}
				lines = append(lines, record)
			}
		}
		return lines
	}
}

var _ = Describe("The audit record", func() {
	BeforeEach(registerBoth)

	It("tells a rotation from a repair and from a change of metadata, and has the wiring", func() {
		create(east, account(home, "default"))
		secret, controller := pullSource("pull", keys{"clusters": "east", "service-accounts": "default"}), start("--log-format=json")
		var want []string
		expect := func(lines ...string) {
			GinkgoHelper()
			for _, line := range lines {
				want = append(want, line+" "+secret.ResourceVersion)
			}
			Eventually(auditOf(controller, "pull")).Should(Equal(want))
		}
		expect("delivery Secret/pull", "wiring ServiceAccount/default")
		setKey(secret, "extra", "one")
		expect("rotation Secret/pull")
		delivered("pull")
		edit(east, copyOn(east, "pull"), func(s *corev1.Secret) { s.Data["extra"] = []byte("tampered") })
		expect("repair Secret/pull")
		Eventually(events("pull")).Should(ContainElement("Repaired"))
		edit(hub, secret, func(s *corev1.Secret) { s.Labels = keys{"team": "a"} })
		expect("metadata Secret/pull")
		remove(hub, secret)
		expect("wiring ServiceAccount/default", "removal Secret/pull")
	})

	It("has the versions of a rollout, an adoption and a rollback", func() {
		create(east, plainSecret(home, "db", keys{"token": "v1"}))
		secret, controller := source("db", inWaves(keys{"on-conflict": "adopt", "rollout-promotion": "manual"})), start("--log-format=json")
		delivered("db")
		rotate(secret, "v2")
		awaitsPromotion("db", 2)
		succeeds("rollback", "db", "-n", home)
		Eventually(auditOf(controller, "db")).Should(HaveExactElements("adoption Secret/db 1", "rotation Secret/db 2", "rollback Secret/db 1"))
	})
})

var _ = It("has an audit record of a write whose answer is lost, and none of one that is refused", extended, func() {
	gateway, credentials := gatewayTo(east)
	register("east", credentials)
	secret, controller := source("db", keys{"clusters": "east"}), start("--log-format=json")
	delivered("db")
	want := []string{"delivery Secret/db " + secret.ResourceVersion}

	gateway.Set(refusing(http.MethodPut, "/db", http.StatusBadRequest))
	rotate(secret, "v2")
	Eventually(state("db")).Should(say(api.ReasonRejected))

	afterEachWrite := func(answer func(*http.Request)) {
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if request.Method != http.MethodPut {
				server.ServeHTTP(response, request)
				return
			}
			stored := httptest.NewRecorder()
			if server.ServeHTTP(stored, request); stored.Code != http.StatusOK {
				// A retry may come before the watch has shown the write.
				rig.Refuse(response, stored.Code, "not stored")
				return
			}
			answer(request)
			rig.Refuse(response, http.StatusBadGateway, "lost")
		})
	}
	By("a gateway that fails once the server has stored the write")
	afterEachWrite(func(*http.Request) {})
	Eventually(token(east, "db")).Should(Equal("v2"))
	want = append(want, "rotation Secret/db "+secret.ResourceVersion+" unconfirmed")
	Eventually(auditOf(controller, "db")).Should(Equal(want))

	By("a controller that is stopped before the answer")
	afterEachWrite(func(request *http.Request) { <-request.Context().Done() })
	rotate(secret, "v3")
	Eventually(token(east, "db")).Should(Equal("v3"))
	Expect(controller.Stop()).To(Succeed())
	Expect(auditOf(controller, "db")()).To(Equal(append(want, "rotation Secret/db "+secret.ResourceVersion+" unconfirmed")))
})
