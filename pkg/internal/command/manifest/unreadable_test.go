package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAChangeIsUnreadableOnlyIfItTouchesOurMetadataThatIsHidden(t *testing.T) {
	secret := func(name, annotation, token string) string {
		return "---\n{apiVersion: v1, kind: Secret, metadata: {name: '" + name + "', annotations: {" + annotation + "}}, data: {token: 'ENC[" + token + "]'}, sops: {}}\n"
	}
	const hidden, other, plain = "secret-courier.io/clusters: 'ENC[a]'", "secret-courier.io/clusters: 'ENC[b]'", "secret-courier.io/clusters: a"
	for name, test := range map[string]struct {
		before, after string
		want          int
	}{
		"a new value":                {secret("git", hidden, "1"), secret("git", hidden, "2"), 0},
		"another annotation":         {secret("git", hidden, "1"), secret("git", other, "1"), 1},
		"the first source":           {"", secret("git", hidden, "1"), 1},
		"one that becomes plain":     {secret("git", hidden, "1"), secret("git", plain, "1"), 0},
		"one with no name goes":      {secret("ENC[c]", hidden, "1"), "", 1},
		"a Secret that is no source": {secret("git", plain, "1"), secret("git", plain, "1") + secret("ENC[c]", "", "1"), 0},
	} {
		base := filepath.Join(t.TempDir(), "base.yaml")
		if err := os.WriteFile(base, []byte(test.before), 0o600); err != nil {
			t.Fatal(err)
		}
		change, err := ReadChange([]string{"-"}, []string{base}, strings.NewReader(test.after))
		if got := len(change.Unreadable()); err != nil || got != test.want {
			t.Errorf("%s: got %d and %v, want %d", name, got, err, test.want)
		}
	}
}
