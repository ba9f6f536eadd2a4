package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/secret-courier/secret-courier/pkg/cli"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

// A need is what somebody must be allowed, to run some forms of a command. The commands do not declare that, since they only make their requests.
type need struct {
	forms  []string
	rights string
	// better says what the command can tell with more rights.
	better string
}

var needs = []need{
	{
		forms: []string{"status"}, rights: "`list` on `secretdeliveries`.",
		better: "With `list` on Secrets, it notices a status that is out of date. With the controller's ConfigMap, it shows leftovers.",
	},
	{
		forms:  []string{"clusters", "status --cluster", "status --all-targets"},
		rights: "`list` on `secretdeliveries`, and on `clusterdeliveries` in the clusters' namespaces.", better: "They say what your rights leave out.",
	},
	{forms: []string{"history"}, rights: "`get` on the source's `secretdeliveries`."},
	{
		forms: []string{"plan"}, rights: "`get` and `list` on the Secrets of one namespace.",
		better: "It leaves nothing out if you may read the whole hub, including Clusters and the controller's ConfigMap and Secrets.",
	},
	{forms: []string{"plan --status-only"}, rights: "`view` where the sources and clusters are, and `get` on the controller's ConfigMap and Lease. It reads no Secret."},
	{forms: []string{"plan --offline", "version"}, rights: "Nothing."},
	{
		forms: []string{"wait"}, rights: "`get` on the source, its inputs and its `secretdeliveries`.",
		better: "With `list` on Namespaces, and on the registrations where the source looks for clusters, it notices a cluster that was only just registered, labelled or granted.",
	},
	{
		forms: []string{"wait --target"},
		rights: "To read Secrets and Clusters, at least in the source's namespace. For `in-cluster`, only `get` on the source and the copy, " +
			"and `list` on the objects that the source wires in the copy's namespace.",
	},
	{
		forms:  []string{"wait --for=removed"},
		rights: "`list` on `clusterdeliveries` in every namespace, on the source's `secretdeliveries`, and on the ConfigMaps in the controller's namespace.",
	},
	{
		forms:  []string{"status --readers", "wait --for=safe-to-revoke"},
		rights: "To read Secrets and Clusters, and `list` on the source's `secretdeliveries` and on `clusterdeliveries` in every namespace. For `in-cluster`, also `list` on Pods.",
	},
	{
		forms: []string{"revoke-old"},
		rights: "Those of `status --readers`. With a rollout or an overlap, also `patch` on the source. " +
			"In the controller's namespace, a rollout needs `list` on Secrets, and an overlap `get` on its Secret `secret-courier-overlap-*`.",
	},
	{
		forms: []string{"promote", "rollback", "pause", "resume"}, rights: "`patch` on the source.",
		better: "With `get` on the source's `secretdeliveries`, they report the outcome.",
	},
	{
		forms:  []string{"drain", "pause --cluster", "resume --cluster"},
		rights: "In the registration's namespace: to read Secrets and Clusters, `list` on `clusterdeliveries`, and `patch` on the registration.",
	},
	{
		forms: []string{"register"},
		rights: "On the hub: `get` and `create` on Secrets in the registration's namespace, and `update` to renew. " +
			"On the cluster: to get, list, create, patch and delete ServiceAccounts, Secrets, roles and bindings, and every right that you grant. " +
			"With `--namespaces`, it is enough to have them in those and in the `--account-namespace`.",
		better: "With `list` on Secrets and Clusters in the registration's namespace, it checks that no other registration disputes the name.",
	},
	{
		forms: []string{"unregister --yes"},
		rights: "Those of `drain`, with `patch` on every registration of the cluster, and `delete` on the Secret that `register` made. " +
			"On the cluster: to get, list and delete the account's objects.",
	},
	{forms: []string{"unregister --forget"}, rights: "`list` and `delete` on `clusterdeliveries`."},
	{forms: []string{"prune"}, rights: "To read Secrets, Clusters and Namespaces on the whole hub, and the controller's ConfigMap."},
	{forms: []string{"run"}, rights: "[The controller's](#the-controller-on-the-hub)."},
}

func writeCommandRights(p *page.Page) {
	p.Heading(2, "Commands")
	p.Text("The commands run with your own rights on the hub. Kubernetes' `view` role includes reading `secretdeliveries` and `clusterdeliveries`.")
	var rows [][]string
	var forms []string
	for _, n := range needs {
		rows, forms = append(rows, []string{page.Code(n.forms...), n.rights, n.better}), append(forms, n.forms...)
	}
	p.Table([]string{"Command", "You need", "With more rights"}, rows)
	p.Text("`status`, `clusters` and `wait --for=removed` notice a shard that does not report if you may read the controller's ConfigMap. " +
		"They notice at once that no controller is running if you may also `get` the Leases beside it.")
	p.Text("For [the commands that connect to clusters](commands.md#every-command), you also need to list the objects of any inventory that those come from, " +
		"and to request a token for those that use hub tokens.")

	root := cli.Commands()
	for _, form := range forms {
		p.Fail(checkForm(root, form))
	}
	for _, command := range root.Commands() {
		if !slices.ContainsFunc(forms, func(form string) bool { return strings.Fields(form)[0] == command.Name() }) {
			p.Fail(fmt.Errorf("the command %s is missing from needs", command.Name()))
		}
	}
}
