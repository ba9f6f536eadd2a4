package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/preview"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
)

const (
	encrypted = `"ENC[AES256_GCM,data:aHVudGVyMg==,iv:aXY=,tag:dGFn,type:str]"`
	toEdge    = "secret-courier.io/clusters: edge"
)

func sopsYAML(annotations, rest string) string {
	return fixtures.SecretYAML("annotations: {"+annotations+"}", rest+"\nsops: {version: 3.9.0}")
}

// runOffline has a kubeconfig that cannot be read.
func runOffline(t *testing.T, input, args string) (code int, out, notes string) {
	t.Setenv("KUBECONFIG", t.TempDir())
	streams, in, stdout, stderr := genericiooptions.NewTestIOStreams()
	in.WriteString(input)
	code = Main(t.Context(), strings.Fields("secret-courier plan --offline "+args), streams)
	return code, stdout.String(), stderr.String()
}

func TestOfflineChecksAnnotationsWhereTheyAreWritten(t *testing.T) {
	const typo, keys, pulls = "secret-courier.io/clustres: edge", toEdge + ", secret-courier.io/keys: ", toEdge + ", secret-courier.io/service-accounts: default"
	const fetched = "data: [{secretKey: token}], "
	templated := func(annotations, rest string) string {
		return "target: {template: {metadata: {annotations: {" + annotations + "}}, " + rest + "}}"
	}
	for name, test := range map[string]struct {
		input string
		want  manifest.Result
		says  string
		warns bool
	}{
		"a Secret":              {input: fixtures.SecretYAML("annotations: {"+toEdge+"}", ""), want: manifest.Valid},
		"a typo":                {input: fixtures.SecretYAML("annotations: {"+typo+"}", ""), want: manifest.Invalid, says: "did you mean"},
		"no annotation":         {input: fixtures.SecretYAML("", ""), want: manifest.NoSource},
		"a registration":        {input: fixtures.SecretYAML("labels: {secret-courier.io/cluster: edge}", ""), want: manifest.Registration},
		"a Cluster":             {input: "{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: a}}", want: manifest.Registration},
		"a Cluster's variable":  {input: "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: '${NAME}'}}", want: manifest.NotChecked},
		"a certificate":         {input: fixtures.CertificateYAML("", keys+"tls.crt", ""), want: manifest.Valid, says: "cert-manager issues them"},
		"its typo":              {input: fixtures.CertificateYAML("", typo, ""), want: manifest.Invalid},
		"its CA":                {input: fixtures.CertificateYAML("", keys+"ca.crt", ""), want: manifest.Valid, says: "ca.crt, which the Secret may or may not get"},
		"its keystore":          {input: fixtures.CertificateYAML("", keys+"keystore.p12", "keystores: {pkcs12: {create: true}}"), want: manifest.Valid},
		"its other format":      {input: fixtures.CertificateYAML("", keys+"key.der", "additionalOutputFormats: [{type: DER}]"), want: manifest.Valid},
		"a key it never has":    {input: fixtures.CertificateYAML("", keys+"tls.cert", ""), want: manifest.Invalid, says: "the nearest is"},
		"it cannot pull":        {input: fixtures.CertificateYAML("", pulls, ""), want: manifest.Invalid, says: "kubernetes.io/tls"},
		"on the certificate":    {input: fixtures.CertificateYAML(toEdge, "", ""), want: manifest.NoSource, warns: true, says: "to spec.secretTemplate"},
		"in both places":        {input: fixtures.CertificateYAML(toEdge, toEdge, ""), want: manifest.Valid},
		"Nephio's own metadata": {input: fixtures.CertificateYAML("nephio.org/cluster-name: edge", toEdge, ""), want: manifest.Valid},
		"sealed":                {input: fixtures.SealedSecretYAML("", keys+"token url", "data: {url: '{{ .token }}'}"), want: manifest.Valid},
		"a key that is not":     {input: fixtures.SealedSecretYAML("", keys+"user", ""), want: manifest.Invalid},
		"a sealed pull secret":  {input: fixtures.SealedSecretYAML("", pulls, "type: kubernetes.io/dockerconfigjson"), want: manifest.Valid},
		"on the SealedSecret":   {input: fixtures.SealedSecretYAML(toEdge, "", ""), want: manifest.NoSource, warns: true},
		"external, no template": {input: fixtures.ExternalSecretYAML(keys+"token", fetched), want: manifest.Valid},
		"external, with one":    {input: fixtures.ExternalSecretYAML(toEdge, fetched+"target: {template: {}}"), want: manifest.NoSource, warns: true},
		"in the template":       {input: fixtures.ExternalSecretYAML("", fetched+templated(keys+"token", "")), want: manifest.Valid},
		"its data replaces":     {input: fixtures.ExternalSecretYAML("", fetched+templated(keys+"token", "data: {url: x}")), want: manifest.Invalid},
		"its data merges":       {input: fixtures.ExternalSecretYAML("", fetched+templated(keys+"token url", "data: {url: x}, mergePolicy: Merge")), want: manifest.Valid},
		"any key may come":      {input: fixtures.ExternalSecretYAML(keys+"user", "dataFrom: [{}]"), want: manifest.Valid, says: "some of its keys"},
		"or from a ConfigMap":   {input: fixtures.ExternalSecretYAML("", templated(keys+"user", "templateFrom: [{}]")), want: manifest.Valid},
		"a rendered annotation": {input: fixtures.ExternalSecretYAML("", templated("secret-courier.io/clusters: '{{ .to }}'", "")), want: manifest.NotChecked},
		"more annotations":      {input: fixtures.ExternalSecretYAML("", templated("secret-courier.io/name: b", "templateFrom: [{target: Annotations}]")), want: manifest.NotChecked},
		"SOPS":                  {input: sopsYAML(keys+"token user", "data: {token: "+encrypted+"}\nstringData: {user: "+encrypted+"}"), want: manifest.Valid},
		"SOPS lacks the key":    {input: sopsYAML(keys+"user", "data: {token: "+encrypted+"}"), want: manifest.Invalid},
		"SOPS without its key":  {input: fixtures.SecretYAML("annotations: {"+toEdge+"}", "data: {token: "+encrypted+"}"), want: manifest.Valid, says: "SOPS"},
		"an encrypted type":     {input: sopsYAML(pulls, "immutable: "+encrypted+"\ntype: "+encrypted+"\ndata: {.dockerconfigjson: "+encrypted+"}"), want: manifest.Valid},
		"an encrypted value":    {input: sopsYAML("secret-courier.io/clusters: "+encrypted, ""), want: manifest.NotChecked, says: "is encrypted"},
		"beside a bad one":      {input: sopsYAML("secret-courier.io/clusters: "+encrypted+", secret-courier.io/paused: soon", ""), want: manifest.Invalid},
		"all of it encrypted":   {input: "{apiVersion: " + encrypted + ", kind: " + encrypted + ", metadata: {name: " + encrypted + "}}", want: manifest.NotChecked, says: "sops -d"},
		"its keys still show":   {input: "{kind: " + encrypted + ", metadata: {annotations: {secret-courier.io/clustres: " + encrypted + "}}}", want: manifest.Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			code, out, notes := runOffline(t, "---\n"+test.input, "-f - -o json")
			var got struct {
				OK        bool
				Manifests []manifest.Checked
				Warnings  []preview.Remark
			}
			if err := json.Unmarshal([]byte(out), &got); err != nil || len(got.Manifests) != 1 {
				t.Fatalf("%v: %s%s", err, out, notes)
			}
			valid, checked := test.want != manifest.Invalid, got.Manifests[0]
			if checked.Result != test.want || got.OK != valid || (code == 0) != valid || (len(got.Warnings) > 0) != test.warns ||
				!strings.Contains(out, test.says) || (checked.Name != "" && checked.Namespace+"/"+checked.Name != "default/a") {
				t.Errorf("exit %d: %s", code, out)
			}
			if all := out + notes; strings.Contains(all, "hunter2") || strings.Contains(all, "ENC[") {
				t.Errorf("a value shows: %s", all)
			}
		})
	}
}

func TestOfflineRefusesFlagsThatNeedAHub(t *testing.T) {
	for args, want := range map[string]string{
		"": "-f", "-f - --strict": "--strict", "-f - -A -o json": "-A",
		"-f - --status-only": "no hub", "-f - --base old": "no hub", "--base old": "with -f", "-f - --base -": "standard input", "--offline=false --status-only": "with -f",
	} {
		if code, out, notes := runOffline(t, fixtures.SecretYAML("", ""), args); code != 2 || out != "" || !strings.Contains(notes, want) {
			t.Errorf("%q: exit %d, %q, %q", args, code, out, notes)
		}
	}
}

func TestScriptsGetADocumentHoweverEarlyTheFailure(t *testing.T) {
	for args, lists := range map[string]int{"plan": 8, "prune": 3, "plan --offline -f none": 3, "plan --status-only -f none": 6} {
		streams, _, out, _ := genericiooptions.NewTestIOStreams()
		code := Main(t.Context(), strings.Fields("secret-courier --kubeconfig=none -o json "+args), streams)
		var got verdict
		if err := json.Unmarshal(out.Bytes(), &got); err != nil || code != 1 || got.OK || got.Error == "" || strings.Count(out.String(), "[]") != lists {
			t.Errorf("%s: exit %d, %v: %s", args, code, err, out)
		}
	}
}

func TestAMisspeltKindDoesNotPassUnnoticed(t *testing.T) {
	misspelt := strings.Replace(fixtures.CertificateYAML("", toEdge, ""), "Certificate", "certificate", 1)
	if code, _, notes := runOffline(t, misspelt, "-f -"); code != 1 || !strings.Contains(notes, "found no Secret") {
		t.Errorf("alone: exit %d, %q", code, notes)
	}
	if _, _, notes := runOffline(t, fixtures.SecretYAML("", "")+"---\n"+misspelt, "-f -"); !strings.Contains(notes, "document 2 of -: not checked") {
		t.Errorf("beside a Secret: %q", notes)
	}
}
