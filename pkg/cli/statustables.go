package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/holdings"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
	"github.com/secret-courier/secret-courier/remote"
)

// maxClusterColumns is how many clusters get a column each. With more, the table only counts them.
const maxClusterColumns = 6

// sourceColumns are the columns of the command status. Each of the clusters gets one, and if there are none, they are counted.
func sourceColumns(deliveries []*api.SecretDelivery, clusters []string, withNamespace bool) []column[*api.SecretDelivery] {
	type row = *api.SecretDelivery
	columns := []column[row]{
		{heading: "SOURCE", role: identity, cell: func(d row) cell { return nameCell(d.Namespace, d.Name, withNamespace) }},
		{heading: "STATUS", cell: func(d row) cell { return reasonCell(string(readyReason(d)), readyReason(d)) }},
		{heading: "TARGETS", cell: func(d row) cell { return fractionCell(d.Status.ReadyTargets, d.Status.Targets) }},
	}
	for i, heading := range clusterHeadings(clusters) {
		columns = append(columns, column[row]{heading: heading, cell: func(d row) cell { return clusterCell(&d.Status, clusters[i]) }})
	}
	return append(columns, []column[row]{
		{heading: "CLUSTERS", role: useful, cell: func(d row) cell { return fractionCell(d.Status.ReadyClusters, d.Status.Clusters) }, hidden: clusters != nil},
		{heading: "WAITING", role: remark, cell: func(d row) cell { return cell{text: words.ReasonCounts(d.Status.Reasons)} }, hidden: clusters != nil},
		{
			heading: "CERTIFICATE", cell: func(d row) cell { return expiryCell(d.Status.CertificateExpiry) },
			hidden: !slices.ContainsFunc(deliveries, func(d row) bool { return expiresSoon(d.Status.CertificateExpiry) }),
		},
	}...)
}

func readyReason(delivery *api.SecretDelivery) api.Reason {
	return api.Reason(status.Ready(&delivery.Status).Reason)
}

func printSources(out screen, deliveries []*api.SecretDelivery, withNamespace bool) {
	clusters := clustersWithColumns(deliveries)
	sources := tableOf(sourceColumns(deliveries, clusters, withNamespace), deliveries)
	if clusters != nil && !out.fitsWhole(sources) {
		// Columns for only some of the clusters could hide the one with the fault.
		sources = tableOf(sourceColumns(deliveries, nil, withNamespace), deliveries)
		sources.omitted = []string{"a column for each cluster"}
	}
	out.printTable(sources)
	for _, delivery := range deliveries {
		if warning := delivery.Status.Warning; warning != "" {
			out.line("Warning: %s/%s: %s", delivery.Namespace, delivery.Name, warning)
		}
	}
	if at := slices.IndexFunc(deliveries, func(d *api.SecretDelivery) bool { return readyReason(d) != api.ReasonDelivered }); at >= 0 {
		out.line("")
		out.line("To see why: secret-courier status %s -n %s", deliveries[at].Name, deliveries[at].Namespace)
	}
}

// clustersWithColumns returns the clusters that get a column each. It returns nil if there are none, or too many.
func clustersWithColumns(deliveries []*api.SecretDelivery) []string {
	clusters := map[string]bool{}
	for _, delivery := range deliveries {
		for _, row := range delivery.Status.ByCluster {
			clusters[row.Cluster] = true
		}
		if delivery.Status.Clusters > maxClusterColumns || len(clusters) > maxClusterColumns {
			return nil
		}
	}
	return slices.Sorted(maps.Keys(clusters))
}

// clusterHeadings leaves out the namespace of each cluster whose name is unique.
func clusterHeadings(clusters []string) (headings []string) {
	uses := map[string]int{}
	for _, cluster := range clusters {
		uses[remote.ParseID(cluster).Name]++
	}
	for _, cluster := range clusters {
		if name := remote.ParseID(cluster).Name; uses[name] == 1 {
			cluster = name
		}
		headings = append(headings, cluster)
	}
	return headings
}

func clusterCell(st *api.SecretDeliveryStatus, cluster string) cell {
	at := slices.IndexFunc(st.ByCluster, func(row api.ClusterStatus) bool { return row.Cluster == cluster })
	if at < 0 {
		return cell{text: "-"}
	}
	row := st.ByCluster[at]
	if row.Targets > 1 {
		return reasonCell(fmt.Sprintf("%s %d/%d", row.Reason, row.ReadyTargets, row.Targets), row.Reason)
	}
	return reasonCell(string(row.Reason), row.Reason)
}

func printHeadline(out screen, name types.NamespacedName, st *api.SecretDeliveryStatus) {
	reason, clusters := status.Ready(st).Reason, words.Count(st.Clusters, "cluster", "clusters")
	if rollout := st.Rollout; rollout != nil && rollout.Phase == api.RolloutRolledBack && reason == string(api.ReasonRolledBack) {
		// No target is to have the source's own data, so a count of those that do would say nothing.
		out.line("%s: %s, the stable version %d is on %d of %s", name, reason, rollout.StableVersion, holdings.HoldingStable(rollout), clusters)
	} else {
		out.line("%s: %s, %d of %s on %s", name, reason, st.ReadyTargets, words.Count(st.Targets, "target", "targets"), clusters)
	}
	if st.DeliveredAt != nil && status.Ready(st).Status == metav1.ConditionTrue {
		out.line("This data reached every target %s ago.", age(st.DeliveredAt))
	}
	if expiresSoon(st.CertificateExpiry) {
		out.line("A certificate in it %s.", expiryCell(st.CertificateExpiry).text)
	}
	if st.Warning != "" {
		out.line("Warning: %s", st.Warning)
	}
	if st.Rollout != nil && (!st.Rollout.Outdated || st.Rollout.Phase != api.RolloutComplete) {
		printRollout(out, st.Rollout)
	}
}

func printSource(out screen, name types.NamespacedName, st *api.SecretDeliveryStatus) {
	printHeadline(out, name, st)
	if len(st.NotReady) == 0 {
		if ready := status.Ready(st); ready.Reason != string(api.ReasonDelivered) {
			out.line("%s", ready.Message)
		}
		return
	}
	waiting, held := printHeldBack(out, st)
	if len(waiting) == 0 {
		return
	}
	var rows [][]cell
	versions := holdings.VersionsHeld(st.Rollout)
	for _, target := range waiting {
		rows = append(rows, []cell{
			{text: target.Cluster}, {text: target.Namespace}, reasonCell(string(target.Reason), target.Reason),
			{text: age(&target.Since)}, holdsCell(cmp.Or(target.Holds, api.HoldsUnknown), versions[target.Cluster]), {text: target.Message},
		})
	}
	out.line("")
	out.table([]heading{{"CLUSTER", identity}, {"NAMESPACE", identity}, {"REASON", fact}, {"FOR", useful}, {"HOLDS", fact}, {"MESSAGE", remark}}, rows)
	if rest := st.Targets - st.ReadyTargets - held - len(rows); rest > 0 {
		out.line("and %d more; in all: %s", rest, words.ReasonCounts(st.Reasons))
		out.line("To see them: secret-courier status %s --all-targets", name)
	}
}

func printRemovals(out screen, shown overview) {
	if len(shown.Removals) == 0 {
		return
	}
	var rows [][]cell
	causes := leftoverCauses{}
	for _, cluster := range slices.Sorted(maps.Keys(shown.Removals)) {
		for _, removal := range shown.Removals[cluster] {
			causes.add(removal.Cause, removal.Lacks, removal.Sources...)
			rows = append(rows, slices.Concat(cells(cluster), []cell{fateCell(removal.Fate)},
				cells(string(removal.Cause), strconv.Itoa(removal.Copies), strings.Join(removal.Sources, ", "))))
		}
	}
	// Held before pending before kept, so that what is cut off matters least.
	slices.SortStableFunc(rows, func(a, b []cell) int {
		return slices.Index(holdings.FateOrder, model.Fate(a[1].text)) - slices.Index(holdings.FateOrder, model.Fate(b[1].text))
	})
	listed := min(len(rows), api.MaxListed)
	out.line("")
	out.table([]heading{{"CLUSTER", identity}, {"REMOVAL", fact}, {"CAUSE", fact}, {"COPIES", fact}, {"SOURCES (UP TO 3)", remark}}, rows[:listed])
	if rest := len(rows) - listed + shown.UnlistedClusters; rest > 0 {
		out.line("and %d more; secret-courier prune lists every copy", rest)
	}
	printAdvice(out, causes)
}

// leftoverCauses has, for each cause of some leftovers, their sources and what those lack.
type leftoverCauses map[model.Cause]model.Removal

func (c leftoverCauses) add(cause model.Cause, lacks []model.Lack, sources ...string) {
	c[cause] = model.Removal{Lacks: append(c[cause].Lacks, lacks...), Sources: append(c[cause].Sources, sources...)}
}

// printAdvice says what to do about each cause of leftovers.
func printAdvice(out screen, causes leftoverCauses) {
	out.line("")
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		out.line("%s: %s", cause, status.AdviceOn(cause, causes[cause].Lacks, causes[cause].Sources...))
	}
}
