package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/yaml"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
	"github.com/secret-courier/secret-courier/pkg/internal/report/metrics"
)

func writeMetrics(p *page.Page) {
	p.Heading(1, "Metrics and alerts")
	p.Text("[Operate](../operate.md) says how to scrape the controller. No metric has both a cluster and a source label, " +
		"so the number of series does not grow with their product.")
	header := []string{"Metric", "Labels", "Meaning"}

	p.Heading(2, "State")
	p.Text("These are gauges, which the leading replica exports. With shards, the replica that writes status exports them for the whole fleet, " +
		"except that each replica exports the expiry of its own clusters' credentials.")
	p.Table(header, metricRows(p, metrics.States))

	p.Heading(2, "Activity")
	p.Text("Each replica counts what it does itself. Those that end in `_total` are counters.")
	var activity described
	metrics.NewActivity(&activity)
	p.Table(header, metricRows(p, activity.descriptions))
	p.Text("The usual Go and process metrics are there too. So are `controller_runtime_*` and `workqueue_*`, for the writers of status objects " +
		"(`secretdelivery` and `clusterdelivery`), of the controller's ConfigMap (`configmap`) and of a shard's report (`shardreport`).")

	p.Heading(2, "Alerts")
	p.Text("The install option `monitoring` adds [these rules](../../" + alertsFile + "). A word in capitals stands for the alert's label of that name.")
	p.Table([]string{"Alert", "Severity", "After", "Means", "What to do"}, alertRows(p))
	p.Text("One dead cluster can raise `SecretCourierClusterUnreachable`, `SecretCourierRemovalStuck` and `SecretCourierDeliveryStuck`. " +
		"If your rollouts take over an hour, or wait that long for `promote`, raise the threshold of the last.")
}

// described is a Registerer that only notes what is registered. A real one shows nothing of a metric that has no series yet.
type described struct{ descriptions []*prometheus.Desc }

func (d *described) Register(collector prometheus.Collector) error {
	d.MustRegister(collector)
	return nil
}

func (d *described) MustRegister(collectors ...prometheus.Collector) {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		for _, collector := range collectors {
			collector.Describe(descriptions)
		}
	}()
	for description := range descriptions {
		d.descriptions = append(d.descriptions, description)
	}
}

func (*described) Unregister(prometheus.Collector) bool { return false }

// descriptionText matches what a Desc prints, which is the only way to read one.
var descriptionText = regexp.MustCompile(`fqName: "(\w+)", help: ("(?:[^"\\]|\\.)*"), .*variableLabels: \{([\w,]*)\}`)

func metricRows(p *page.Page, descriptions []*prometheus.Desc) (rows [][]string) {
	for _, description := range descriptions {
		parts := descriptionText.FindStringSubmatch(description.String())
		if parts == nil {
			p.Fail(fmt.Errorf("descriptionText does not match %s", description))
			continue
		}
		help, err := strconv.Unquote(parts[2])
		p.Fail(err)
		rows = append(rows, []string{page.Code(parts[1]), page.Code(strings.Split(parts[3], ",")...), page.Prose(p.Described(parts[1], help))})
	}
	return rows
}

const alertsFile = "config/monitoring/alerts.yaml"

// alert is a rule of a PrometheusRule.
type alert struct {
	Alert, Expr, For string
	Labels           struct{ Severity string }
	Annotations      struct{ Summary, Description string }
}

func alertRows(p *page.Page) (rows [][]string) {
	var rules struct {
		Spec struct{ Groups []struct{ Rules []alert } }
	}
	text, err := os.ReadFile(alertsFile)
	if p.Fail(err) || p.Fail(yaml.Unmarshal(text, &rules)) {
		return nil
	}
	for _, group := range rules.Spec.Groups {
		for _, a := range group.Rules {
			means := withoutTemplates(p.Described(a.Alert, a.Annotations.Summary))
			if values := labelValues.FindStringSubmatch(a.Expr); values != nil {
				means += " " + strings.ToUpper(values[1]) + " is one of " + page.Code(strings.Split(values[2], "|")...) + "."
			}
			rows = append(rows, []string{page.Code(a.Alert), a.Labels.Severity, a.For, means, withoutTemplates(p.Described(a.Alert, a.Annotations.Description))})
		}
	}
	return rows
}

var (
	// labelValues matches a selector of several values of one label.
	labelValues = regexp.MustCompile(`(\w+)=~"([\w|]+)"`)
	// labelTemplate matches a template, and the last label that it names.
	labelTemplate = regexp.MustCompile(`\{\{[^}]*\$labels\.(\w+) *\}\}`)
)

func withoutTemplates(annotation string) string {
	return page.Prose(labelTemplate.ReplaceAllStringFunc(annotation, func(template string) string {
		return strings.ToUpper(labelTemplate.FindStringSubmatch(template)[1])
	}))
}
