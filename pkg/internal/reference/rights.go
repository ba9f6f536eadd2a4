package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	rbacv1 "k8s.io/api/rbac/v1"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/secret-courier/secret-courier/pkg/internal/command/register"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

func writeRights(p *page.Page) {
	p.Heading(1, "Rights")
	p.Text("This page lists what the controller may do on the hub and on a target, and what you need to run each command. " +
		"[Security and tenants](../security.md) says what those rights put at stake.")

	p.Heading(2, "The controller on the hub")
	p.Text("Every install has these roles. A Role is in the controller's namespace. Let nobody else write ConfigMaps or Leases there: " +
		"they could forge the controller's record of your sources, and the reports of its shards.")
	header := []string{"Role", "Rights", "Why"}
	p.Table(header, roleRows(p, "config/default/rbac.yaml"))

	p.Heading(3, "By option")
	p.Text("Each option is named as its kustomize component, and has [a chart value](chart.md) too. " +
		"`watch-namespaces` takes the place of the ClusterRoles above, and needs its Roles in each watched namespace.")
	files, err := filepath.Glob("config/components/*/rbac.yaml")
	p.Fail(err)
	var rows [][]string
	for _, file := range files {
		option := page.Code(filepath.Base(filepath.Dir(file)))
		for _, row := range roleRows(p, file) {
			rows, option = append(rows, slices.Insert(row, 0, option)), ""
		}
	}
	p.Table(slices.Insert(header, 0, "Option"), rows)

	p.Heading(2, "The controller on a target")
	p.Text("Nothing of Secret Courier runs on a target's cluster. [`register`](commands.md#register) gives its account these rights, by flag. To grant them yourself, apply " +
		"[target-rbac.yaml](../../config/samples/target-rbac.yaml) and, for ConfigMaps, [target-rbac-configmaps.yaml](../../config/samples/target-rbac-configmaps.yaml).")
	p.Table([]string{"Flag", "Rights", "Why", "With `--namespaces`"}, grantRows(p))
	p.Text("Even the smallest set is powerful. Whoever can write Secrets in a namespace can get the token of any ServiceAccount there, " +
		"and whoever can patch a workload can run code in it. Only `--namespaces` really confines the account.")
	p.Text("To deliver into one namespace, a Role with `get`, `list`, `create`, `update`, `patch` and `delete` on Secrets there is enough. With rights in single namespaces:")
	p.Text(`- The controller cannot watch the cluster. It repairs an edited copy at the next list (` + "`--list-interval`" + `), and finds a new namespace by retrying.
  Changes on the hub still arrive at once.
- Sources with a namespace glob or selector are ` + "`Forbidden`" + `.
- The controller finds copies only in the namespaces that a source names, or named until it was deleted, and those in the cluster's ClusterDelivery.`)

	writeCommandRights(p)
}

func grantRows(p *page.Page) (rows [][]string) {
	for _, grant := range register.Grants() {
		confined := "in those"
		if grant.ClusterScoped {
			confined = "not granted"
		}
		rights := describeRules(grant.Rules)
		rows = append(rows, []string{cmp.Or(page.Code(string(grant.Feature)), "always"), rights, page.Prose(p.Described(rights, grant.Purpose)), confined})
	}
	return rows
}

// A purpose is a comment in a role, with the rules from there to the next comment.
type purpose struct {
	comment string
	rules   []rbacv1.PolicyRule
}

// roleRows has a row for each purpose of each role in a file, and names the role in the first.
func roleRows(p *page.Page, file string) (rows [][]string) {
	documents, err := readYAML(file)
	p.Fail(err)
	for _, document := range documents {
		var role struct {
			Kind     string
			Metadata struct{ Name string }
			Rules    []yaml.Node
		}
		p.Fail(document.Decode(&role))
		purposes, err := purposesOf(role.Rules)
		p.Fail(err)
		name := role.Kind + " " + page.Code(role.Metadata.Name)
		for _, purpose := range purposes {
			comment := p.Described(fmt.Sprintf("the first rule of %s in %s", role.Metadata.Name, file), purpose.comment)
			rows, name = append(rows, []string{name, describeRules(purpose.rules), page.Prose(comment)}), ""
		}
	}
	return rows
}

func purposesOf(nodes []yaml.Node) (purposes []purpose, _ error) {
	for _, node := range nodes {
		// The fields of a PolicyRule have tags for JSON only, which the parser that keeps comments does not read.
		text, err := yaml.Marshal(&node)
		if err != nil {
			return nil, err
		}
		var rule rbacv1.PolicyRule
		if err := kubeyaml.UnmarshalStrict(text, &rule); err != nil {
			return nil, err
		}
		if comment := commentAbove(&node); comment != "" || purposes == nil {
			purposes = append(purposes, purpose{comment: comment})
		}
		last := &purposes[len(purposes)-1]
		last.rules = append(last.rules, rule)
	}
	return purposes, nil
}

// describeRules names each resource as kubectl does, with its group after a dot.
func describeRules(rules []rbacv1.PolicyRule) string {
	var lines []string
	for _, rule := range rules {
		objects := slices.Clone(rule.NonResourceURLs)
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				objects = append(objects, strings.TrimSuffix(resource+"."+group, "."))
			}
		}
		line := page.Code(objects...)
		if len(rule.ResourceNames) > 0 {
			line += " named " + page.Code(rule.ResourceNames...)
		}
		lines = append(lines, line+": "+strings.Join(rule.Verbs, ", "))
	}
	return strings.Join(lines, "<br>")
}
