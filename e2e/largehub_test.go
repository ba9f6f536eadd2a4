package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/secret-courier/secret-courier/e2e/rig"
)

var _ = Describe("On a hub with many sources", extended, func() {
	It("the controller lists them at its start, and a command connects only to the clusters that it is about", func() {
		registerBoth()
		const many = 120
		for i := range many {
			source(fmt.Sprint("other-", i), keys{"clusters": "west"})
		}
		src := source("git", keys{"clusters": "east,west", "on-delete": "keep"})
		fetches := requestsSince(hub, func(r rig.Request) bool { return r.Verb == "get" && r.About.Resource == "secrets" })
		start()
		delivered("git")
		delivered(fmt.Sprint("other-", many-1))
		Expect(len(fetches())).To(BeNumerically("<", many/2))

		// The controller watches both clusters, and so makes no list of its own.
		listsOnWest := func(args ...string) (result, int) {
			lists := requestsSince(west, func(r rig.Request) bool { return r.Verb == "list" && !strings.Contains(r.URI, "fieldSelector") })
			return planWith(hub.KubeconfigFile, args[0], args[1:]...), len(lists())
		}
		planned, lists := listsOnWest(annotatedManifest("new", keys{"clusters": "east"}), "--strict")
		Expect(planned).To(passWith("east"))
		Expect(lists).To(BeZero())

		By("still finding a copy on a cluster that the source no longer selects")
		annotate(src, keys{"clusters": "east"})
		Eventually(courier).WithArguments("status", "-n", home).Should(HaveField("Out", containAll("west", "kept")))
		planned, lists = listsOnWest(annotatedManifest("git", keys{"clusters": "east", "on-delete": "keep"}))
		Expect(planned).To(passWith("west", "OnDeleteKeep"))
		Expect(lists).NotTo(BeZero())
		delivered("git")
		Eventually(whoHolds("git", "-n", home, "--all-targets")).Should(ConsistOf(containAll("east", "current"), containAll("west", "kept")))
	})
})
