package e2e

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/secret-courier/secret-courier/e2e/rig"
	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
)

func jobsOn(cluster *rig.Cluster) func() ([]batchv1.Job, error) {
	return func() ([]batchv1.Job, error) {
		var list batchv1.JobList
		err := cluster.List(ctx, &list, client.InNamespace(home))
		return list.Items, err
	}
}

// newCheck returns a suspended CronJob named works, for a rollout to use as its check.
func newCheck(labels keys) *batchv1.CronJob {
	job := batchv1.JobSpec{Template: newTemplate("check"), TTLSecondsAfterFinished: new(int32(0))}
	job.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	check := &batchv1.CronJob{ObjectMeta: in(home, "works"), Spec: batchv1.CronJobSpec{
		Schedule: "@yearly", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: job},
	}}
	check.Labels = labels
	return check
}

// endCheck waits for the Job of a version, and sets its status as the Job controller would.
func endCheck(cluster *rig.Cluster, version int, passes bool) *batchv1.Job {
	GinkgoHelper()
	var job batchv1.Job
	Eventually(jobsOn(cluster)).Should(ContainElement(And(HaveField("Name", HavePrefix(fmt.Sprint("works-v", version))), HaveField("Status.Conditions", BeEmpty())), &job))
	Expect(cluster.Status().Update(ctx, withEnd(&job, passes))).To(Succeed())
	return &job
}

// withEnd sets the status of a Job that has ended, and returns the Job.
func withEnd(job *batchv1.Job, passes bool) *batchv1.Job {
	conditions, at := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}, new(metav1.Now())
	job.Status.StartTime = at
	if passes {
		conditions, job.Status.CompletionTime = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}, at
	}
	for _, kind := range conditions {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Message: "its own words"})
	}
	return job
}

// whySkipped reads why the rollout of a source in home skips clusters. It is empty if the rollout skips none.
func whySkipped(name string) func() (string, error) {
	return func() (why string, _ error) {
		status, err := statusOf(home, name)
		if err != nil || status.Rollout == nil {
			return "", err
		}
		for _, skipped := range status.Rollout.Skipped {
			why += fmt.Sprintf("%s: %s\n", skipped.Reason, skipped.Message)
		}
		return why, nil
	}
}

// tryVersion creates a source for each check, named like its CronJob, and starts a controller that rolls out version 2 of each.
func tryVersion(checks ...string) rig.Controller {
	GinkgoHelper()
	var secrets []*corev1.Secret
	for _, name := range checks {
		secrets = append(secrets, source(name, inWaves(keys{"rollout-check": name})))
	}
	controller := start()
	for _, secret := range secrets {
		delivered(secret.Name)
		rotate(secret, "v2")
	}
	return controller
}

// namedCheck returns a labelled CronJob, after the change if that is not nil. Its Pods have the label app with its name.
func namedCheck(name string, change func(*batchv1.JobSpec)) *batchv1.CronJob {
	check := newCheck(keys{api.LabelCheck: "true"})
	check.Name, check.Spec.JobTemplate.Spec.Template.Labels = name, keys{"app": name}
	if change != nil {
		change(&check.Spec.JobTemplate.Spec)
	}
	return check
}

var _ = Describe("A rollout", func() {
	BeforeEach(registerBoth)

	It("makes a Job from the sample check of a Git token", func() {
		must(east.Kubectl(ctx, nil, "apply", "-n", home, "-f", rig.Path("config", "samples", "check-can-clone.yaml")))
		secret := source("git-token", inWaves(keys{"rollout-check": "can-clone"}))
		start()
		delivered("git-token")
		rotate(secret, "v2")
		Eventually(jobsOn(east)).Should(HaveExactElements(HaveField("Name", HavePrefix("can-clone-v2"))))
	})

	It("runs one check on each cluster, and goes back if that fails", long, func() {
		check := create(east, newCheck(keys{api.LabelCheck: "true"}))
		create(west, newCheck(keys{api.LabelCheck: "true"}))
		// With this many namespaces, the CronJob is found by a list.
		namespaces := home
		for i := range 22 {
			namespaces += "," + newNamespace(east, fmt.Sprint(home, "-", i), nil).Name
			newNamespace(west, fmt.Sprint(home, "-", i), nil)
		}
		create(east, plainSecret(home+"-0", "git", keys{"token": "in the way"}))
		secret := source("git", inWaves(keys{"rollout-check": "works", "namespaces": namespaces}))
		controller, metrics := startScraped()
		Eventually(state("git")).Should(say(api.ReasonConflict))
		Eventually(tokens("git")).Should(Equal("v1 v1"))
		Expect(jobsOn(east)()).To(BeEmpty())
		writes := writesSince(west)
		rotate(secret, "wrong")
		failed := endCheck(east, 2, false)
		Expect(waitFor("git")).To(And(failBeforeTimeout("RolledBack", home+"/east", "Job "+home+"/"+failed.Name), HaveField("Err", Not(ContainSubstring("its own words")))))
		Eventually(tokens("git")).Should(Equal("v1 v1"))
		Expect(failed.Spec).To(And(HaveField("TTLSecondsAfterFinished", HaveValue(BeEquivalentTo(86400))), HaveField("ActiveDeadlineSeconds", HaveValue(BeEquivalentTo(600)))))
		Eventually(metrics).Should(HaveKeyWithValue(ContainSubstring(`rollout_phase{phase="RolledBack"`), 1.0))

		By("not trying it again after a restart")
		Expect(controller.Stop()).To(Succeed())
		controller = start()
		caughtUp("east")
		Expect(state("git")()).To(say(api.ReasonRolledBack))
		Expect(writes()).To(BeEmpty())

		By("skipping a cluster until its CronJob has the label")
		edit(east, check, func(c *batchv1.CronJob) { c.Labels = nil })
		rotate(secret, "right")
		Eventually(func() string { return succeeds("status", "git", "-n", home) }).Should(
			containAll("Wave 1 skips "+home+"/east", "the check cannot run", "no CronJob works with the label"))
		edit(east, check, func(c *batchv1.CronJob) { c.Labels = keys{api.LabelCheck: "true"} })
		Eventually(jobsOn(east)).Should(HaveLen(2))
		Expect(controller.Stop()).To(Succeed())
		endCheck(east, 3, true)
		start()
		Eventually(jobsOn(west)).Should(HaveLen(1))
		remove(east, plainSecret(home+"-0", "git", nil))
		Expect(jobsOn(east)()).To(HaveLen(2))
		endCheck(west, 3, true)
		Expect(waitFor("git").Code).To(BeZero())
		Eventually(jobsOn(west)).Should(BeEmpty())
		Eventually(jobsOn(east)).Should(ConsistOf(HaveField("Name", failed.Name)))
	})

	It("looks for a check in no namespace that only a glob matches, unless that is named", func() {
		create(east, newCheck(keys{api.LabelCheck: "true"}))
		secret := source("git", keys{"clusters": "east", "namespaces": home + "*", "rollout": "1", "rollout-soak": "0s", "rollout-check": "works"})
		start()
		delivered("git")
		rotate(secret, "v2")
		Eventually(whySkipped("git")).Should(containAll("spells out", "NAMESPACE/works"))
		annotate(secret, keys{"rollout-check": "kube-system/works"})
		Eventually(whySkipped("git")).Should(ContainSubstring("namespace kube-system does not hold the copy"))
		Expect(jobsOn(east)()).To(BeEmpty())
		annotate(secret, keys{"rollout-check": home + " / Works"})
		endCheck(east, 2, true)
		Expect(waitFor("git").Code).To(BeZero())
	})

	It("skips a cluster that does not let it make the check's Job, and not one that fails to answer", func() {
		gateway, through := gatewayTo(east)
		setCredentials("east", through)
		create(east, namedCheck("works", nil))
		gateway.Set(refusing(http.MethodPost, "/jobs", http.StatusForbidden))
		tryVersion("works")
		Eventually(whySkipped("works")).Should(say(api.ReasonRejected, "the check cannot run", "403"))
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if strings.Contains(request.URL.Path, "/cronjobs") {
				rig.Refuse(response, http.StatusForbidden, `cronjobs.batch "works" is forbidden: User "u" cannot get resource "cronjobs"`)
			} else {
				server.ServeHTTP(response, request)
			}
		})
		Eventually(whySkipped("works")).Should(say(api.ReasonForbidden, "may not get cronjobs"))
		gateway.Set(refusing(http.MethodPost, "/jobs", http.StatusInternalServerError))
		Eventually(func() string { return succeeds("status", "works", "-n", home) }).Should(And(containAll("the check cannot run", "500"), Not(ContainSubstring("skips"))))
		gateway.Set(nil)
		endCheck(east, 2, true)
		Eventually(tokens("works")).Should(Equal("v2 v2"))
	})
})

var _ = Describe("A rollout's check under a real Job controller", extended, func() {
	var cluster *rig.Cluster

	BeforeEach(func() {
		cluster = spare()
		DeferCleanup(must(local.StartControllerManager(cluster, "job", "resourcequota", "garbagecollector")).Kill)
		register("east", cluster.Credentials)
		create(cluster, account(home, "default"))
	})

	restrict := func() {
		edit(cluster, &corev1.Namespace{ObjectMeta: in("", home)}, func(n *corev1.Namespace) { n.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })
	}
	limit := func() {
		hard := corev1.ResourceList{}
		for _, name := range []corev1.ResourceName{"requests.cpu", "requests.memory", "limits.cpu", "limits.memory"} {
			hard[name] = resource.MustParse("1Gi")
		}
		quota := create(cluster, &corev1.ResourceQuota{ObjectMeta: in(home, "budget"), Spec: corev1.ResourceQuotaSpec{Hard: hard}})
		Eventually(func() corev1.ResourceList { return reread(cluster, quota).Status.Used }).Should(HaveLen(len(hard)))
	}
	within := func(seconds int64) func(*batchv1.JobSpec) {
		return func(job *batchv1.JobSpec) { job.ActiveDeadlineSeconds = &seconds }
	}
	exited := func(container string, code int32) corev1.ContainerStatus {
		return corev1.ContainerStatus{Name: container, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}}
	}
	succeeded := corev1.PodStatus{Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{exited("runtime", 0)}}
	unschedulable := corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}}
	// replaced waits until a Job has made way for another of the same name.
	replaced := func(job batchv1.Job) {
		GinkgoHelper()
		Eventually(jobsOn(cluster)).Should(ContainElement(And(HaveField("Name", job.Name), HaveField("UID", Not(Equal(job.UID))))))
	}

	It("is admitted, if it is a sample, under restricted Pod Security and a quota, and otherwise quotes the refusal", func() {
		restrict()
		limit()
		for _, sample := range []string{"check-can-pull.yaml", "check-can-clone.yaml"} {
			must(cluster.Kubectl(ctx, nil, "apply", "-n", home, "-f", rig.Path("config", "samples", sample)))
		}
		create(cluster, namedCheck("lax", nil))
		tryVersion("can-pull", "can-clone", "lax")
		Eventually(whySkipped("lax")).Should(say(api.ReasonRejected, "is not admitted", "violates PodSecurity 'restricted:latest'", "runAsNonRoot"))
		for _, name := range []string{"can-pull", "can-clone"} {
			Eventually(jobsOn(cluster)).Should(ContainElement(And(HaveField("Name", HavePrefix(name)), HaveField("Status.Active", BeEquivalentTo(1)))))
		}
	})

	It("skips a cluster that refuses its Pod, and runs once the CronJob is mended", func() {
		limit()
		check := create(cluster, namedCheck("works", func(job *batchv1.JobSpec) { job.Template.Spec.InitContainers = nil }))
		create(cluster, namedCheck("nobody", func(job *batchv1.JobSpec) { job.Template.Spec.ServiceAccountName = "missing" }))
		tryVersion("works", "nobody")
		Eventually(whySkipped("nobody")).Should(ContainSubstring("serviceaccount 'missing' not found"))
		Eventually(whySkipped("works")).Should(ContainSubstring("failed quota: budget: must specify limits.cpu"))
		edit(cluster, check, func(c *batchv1.CronJob) {
			c.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Mi")}
		})
		reportPod(cluster, "works", succeeded)
		Expect(waitFor("works").Code).To(BeZero())
	})

	It("goes by the Job alone if it may list neither Pods nor events", func() {
		gateway, through := gatewayTo(cluster)
		setCredentials("east", through)
		gateway.Set(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/pods") || strings.HasSuffix(request.URL.Path, "/events") {
				rig.Refuse(response, http.StatusForbidden, "no")
			} else {
				server.ServeHTTP(response, request)
			}
		})
		create(cluster, namedCheck("nobody", func(job *batchv1.JobSpec) { job.Template.Spec.ServiceAccountName = "missing" }))
		create(cluster, namedCheck("works", nil))
		create(cluster, namedCheck("slow", within(2)))
		tryVersion("nobody", "works", "slow")
		reportPod(cluster, "works", succeeded)
		Expect(waitFor("works").Code).To(BeZero())
		Expect(waitFor("slow")).To(failBeforeTimeout("as when it hangs or its image cannot be pulled"))
		Eventually(whySkipped("nobody")).Should(containAll("gets no Pod", "kubectl events", "list events"))
	})

	It("fails at its deadline only if its Pod had a node, and blames the image only if that was seen", func() {
		for _, name := range []string{"crowded", "hangs", "private"} {
			create(cluster, namedCheck(name, within(15)))
		}
		tryVersion("crowded", "hangs", "private")
		reportPod(cluster, "crowded", unschedulable)
		failToPull(cluster, "private")
		Eventually(whySkipped("crowded")).Should(ContainSubstring("cannot be scheduled"))
		var first batchv1.Job
		Expect(jobsOn(cluster)()).To(ContainElement(HaveField("Name", HavePrefix("crowded")), &first))
		Expect(waitFor("private")).To(failBeforeTimeout("because its image could not be pulled"))
		Expect(waitFor("hangs")).To(And(failBeforeTimeout("did not finish in time"), HaveField("Err", Not(ContainSubstring("image")))))
		replaced(first)
		Eventually(whySkipped("crowded")).Should(ContainSubstring("cannot be scheduled"))
		reportPod(cluster, "crowded", succeeded)
		Expect(waitFor("crowded").Code).To(BeZero())
	})

	It("learns from events that a Pod had no node, if the deadline passed while no controller ran", func() {
		create(cluster, namedCheck("works", within(10)))
		controller := tryVersion("works")
		Eventually(podsOfApp(cluster, "works")).Should(HaveLen(1))
		Expect(controller.Stop()).To(Succeed())
		job := must(jobsOn(cluster)())[0]
		create(cluster, &corev1.Event{
			ObjectMeta: in(home, "no-node"), Reason: "FailedScheduling",
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: home, Name: job.Name + "-abcde"},
		})
		Eventually(podsOfApp(cluster, "works")).Should(BeEmpty())
		start()
		replaced(job)
		Eventually(whySkipped("works")).Should(ContainSubstring("cannot be scheduled"))
	})

	It("goes by the CronJob's own containers, whatever a sidecar does", func() {
		for _, name := range []string{"passes", "fails"} {
			create(cluster, namedCheck(name, nil))
		}
		// The second wave keeps the rollout from ending, which would delete the Job too.
		register("west", west.Credentials)
		create(west, namedCheck("passes", nil))
		tryVersion("passes", "fails")
		for name, code := range map[string]int32{"passes": 0, "fails": 1} {
			reportPod(cluster, name, corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
				exited("runtime", code), {Name: "proxy", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
			}})
		}
		Expect(waitFor("fails")).To(failBeforeTimeout("has failed, although a sidecar"))
		Eventually(token(west, "passes")).Should(Equal("v2"))
		Eventually(jobsOn(cluster)).Should(ConsistOf(HaveField("Name", HavePrefix("fails"))))
	})
})
