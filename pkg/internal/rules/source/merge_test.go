package source_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

var (
	farOff     = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	one, other = fixtures.Authority("one", farOff), fixtures.Authority("other", farOff)
)

// merged composes a source that merges one key of its inputs in0, in1 and so on. More annotations are written as name=value.
func merged(key string, own map[string][]byte, values []string, more ...string) *source.Source {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: "bundle"}, Data: own}
	inputs, names := map[types.NamespacedName]source.Input{}, []string{}
	for i, value := range values {
		names = append(names, fmt.Sprint("in", i))
		inputs[types.NamespacedName{Namespace: "hub", Name: names[i]}] = source.ReadInput(&corev1.Secret{Data: map[string][]byte{key: []byte(value)}})
	}
	for _, annotation := range append([]string{"clusters=east", "merge=" + key, "from=" + strings.Join(names, ",")}, more...) {
		name, value, _ := strings.Cut(annotation, "=")
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, api.Prefix+name, value)
	}
	src := source.Parse(secret, time.Time{})
	if src.Err != nil {
		return src
	}
	return src.Compose(src.Bind(fixtures.Cluster("east"), inputs), time.Time{})
}

// outcome returns the copy's value of a key, or why there is no copy.
func outcome(src *source.Source, key string) string {
	switch {
	case src.Err != nil:
		return "Invalid: " + src.Err.Error()
	case src.Template == nil:
		return fmt.Sprint(src.Composition.Problem.Reason, ": ", src.Composition.Problem.Message)
	}
	return string(src.Template.On(remote.ID{}).Data()[key])
}

func TestCertificatesAreMergedHoweverTheyAreWritten(t *testing.T) {
	want := outcome(merged("ca.crt", nil, []string{one, other}), "ca.crt")
	if want != one+other && want != other+one {
		t.Fatalf("the bundle is %q", want)
	}
	for name, values := range map[string][]string{
		"another order":    {other, one},
		"repeats":          {one + one, other + one},
		"comments":         {"# Issuer: one\n" + one + "\nother\n=====\n" + other + "the end"},
		"CRLF":             {strings.ReplaceAll(one+other, "\n", "\r\n")},
		"byte order marks": {"\ufeff" + one + "\ufeff" + other},
		"no last line end": {strings.TrimSpace(one), strings.TrimSpace(other)},
		"joined by cat":    {strings.TrimSpace(one) + other},
		"a blank value":    {one, " \n", other},
	} {
		if got := outcome(merged("ca.crt", nil, values), "ca.crt"); got != want {
			t.Errorf("with %s, the bundle is %q", name, got)
		}
	}
	if got := outcome(merged("ca.crt", map[string][]byte{"ca.crt": []byte(one)}, []string{other}, "keys=ca.crt=roots.pem"), "roots.pem"); got != want {
		t.Errorf("with the source's own data and a new name, the bundle is %q", got)
	}
}

func TestACertificateWithANegativeSerialNumberIsMerged(t *testing.T) {
	file, err := os.ReadFile("../certificate/testdata/negative-serial.pem")
	if err != nil {
		t.Fatal(err)
	}
	const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
	_, body, _ := strings.Cut(string(file), begin)
	body, _, _ = strings.Cut(body, end)
	if got := outcome(merged("ca.crt", nil, []string{one, begin + body + end}), "ca.crt"); !strings.Contains(got, body) {
		t.Errorf("the bundle is %q", got)
	}
}

func TestTheLaterInputWinsARegistry(t *testing.T) {
	const key = corev1.DockerConfigJsonKey
	got := outcome(merged(key, map[string][]byte{key: []byte("{}")}, []string{
		`{"auths":{"https://a.example/v2/":{"auth":"lost"},"a.example/team":{"auth":"path"},"b.example":{"auth":"b","extra":"<&>"}},"credsStore":"desktop"}`,
		"\ufeff" + `{"auths":{"a.example":{"auth":"won"},"http://a.example/":{"auth":"too"}}}`,
	}), key)
	want := `{"auths":{"a.example":{"auth":"won"},"a.example/team":{"auth":"path"},"b.example":{"auth":"b","extra":"<&>"},"http://a.example/":{"auth":"too"}}}`
	if got != want {
		t.Errorf("the pull secret is %s", got)
	}
}

func TestWhatCannotBeMergedIsNamedAndNotQuoted(t *testing.T) {
	const docker, hidden = corev1.DockerConfigJsonKey, "aHVudGVyMg=="
	block := func(kind string) string {
		return "-----BEGIN " + kind + "-----\n" + hidden + "\n-----END " + kind + "-----\n"
	}
	pattern := map[string][]byte{"ca.crt": []byte("# ${cluster.name}\n" + one)}
	for want, src := range map[string]*source.Source{
		`"ca.crt" of the input in1 has a private key`:                merged("ca.crt", nil, []string{one, other + block("EC PRIVATE KEY")}),
		"of the input in0 has a PEM block that is not a CERTIFICATE": merged("ca.crt", nil, []string{block("X509 CRL")}),
		"has a certificate with PEM headers":                         merged("ca.crt", nil, []string{strings.Replace(one, "\n", "\nNote: "+hidden+"\n\n", 1)}),
		"in0 has a PEM block that is damaged":                        merged("ca.crt", nil, []string{one + other[:100]}),
		"in1 has a PEM block that is damaged":                        merged("ca.crt", nil, []string{one, block("CERTIFICATE")}),
		"of the source itself has no certificate in PEM":             merged("ca.crt", map[string][]byte{"ca.crt": []byte(hidden)}, []string{one}),
		`"ca.crt" has no certificate or registry`:                    merged("ca.crt", nil, []string{""}),
		`json" has no certificate or registry`:                       merged(docker, nil, []string{`{"auths":{}}`}),
		"in0 is not JSON":                                            merged(docker, nil, []string{`{"auths":{"a":` + hidden}),
		"in1 is not JSON":                                            merged(docker, nil, []string{"{}", `{"a.example":{"auth":"` + hidden + `"}}`}),
		"has variables":                                              merged("ca.crt", pattern, []string{one}, "substitute=ca.crt"),
		`"roots" is not copied`:                                      merged("ca.crt", nil, []string{one}, "keys=ca.crt=roots", "merge=roots"),
		"overlap: has no effect alone":                               merged(docker, nil, []string{"{}"}, "overlap=1h"),
	} {
		if got := outcome(src, ""); !strings.HasPrefix(got, "Invalid: ") || !strings.Contains(got, want) || strings.Contains(got, hidden) {
			t.Errorf("want Invalid with %q, got %q", want, got)
		}
	}
}

// fuzzMerge checks that a merge fails without a word of the values, or gives a result that merges into itself and has the second value in it.
// They must also leave alone an entry of an earlier input, which format makes into a whole value.
func fuzzMerge(f *testing.F, key, format, entry string) {
	f.Helper()
	f.Fuzz(func(t *testing.T, first, second string) {
		src := merged(key, nil, []string{first, second})
		got := outcome(src, key)
		if src.Template == nil {
			if len(first) > 40 && strings.Contains(got, first) && !strings.Contains(outcome(merged(key, nil, []string{"x", "x"}), key), first) {
				t.Errorf("the message %q quotes a value", got)
			}
			return
		}
		if again := outcome(merged(key, nil, []string{got, second}), key); got == "" || again != got {
			t.Errorf("merging %q with the second value again gives %q", got, again)
		}
		if all := outcome(merged(key, nil, []string{fmt.Sprintf(format, entry), first, second}), key); !strings.Contains(all, entry) {
			t.Errorf("the earlier input's entry is not in %q", all)
		}
	})
}

func FuzzMergeCertificates(f *testing.F) {
	f.Add(one, "# comment\r\n"+other)
	f.Add(one[:80], "\ufeff"+one)
	fuzzMerge(f, "ca.crt", "%s", fixtures.Authority("earlier", farOff))
}

func FuzzMergeRegistries(f *testing.F) {
	f.Add(`{"auths":{"https://a/v1/":{"auth":"x"}}}`, `{"auths":{"a":{},"b:5000/c":{"username":"u"}}}`)
	f.Add(`{}`, `{"auths":{"a":null}}`)
	f.Add(`{"auths":{"a":{"auth":"a password that is cut sho`, `{}`)
	fuzzMerge(f, corev1.DockerConfigJsonKey, `{"auths":{%s}}`, `"earlier.example/of-its-own":{"auth":"e"}`)
}
