package manifest

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/secret-courier/secret-courier/pkg/internal/fixtures"
)

func TestAChangeBetweenDirectoriesDeletesOnlyWhatNoFileHasAnyMore(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	secret := func(name string) string { return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}}" }
	for name, text := range map[string]string{
		"old/a.yaml": "---\n" + secret("moved"), "old/deep/er/b.YML": "---\n" + secret("gone"), "old/c.yaml": "---\n" + secret("hidden"),
		"old/sealed.yaml": fixtures.SecretYAML("", ""), "new/sealed.yaml": fixtures.SealedSecretYAML("", "", ""),
		"new/sub/z.yaml": "---\n" + secret("moved"), "new/.git/c.yaml": "---\n" + secret("hidden"), "new/.sops.yaml": "[", "new/README.md": "[",
		"broken/deep/x.json": "[1]", "empty/.keep": "",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(name), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(name, []byte(text), 0o600)).To(Succeed())
	}
	change, err := ReadChange([]string{"new"}, []string{"old"}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(change.Deleted()).To(ConsistOf(HaveField("File", "old/deep/er/b.YML"), HaveField("File", "old/c.yaml")))
	g.Expect(ReadChange([]string{"empty"}, []string{"old"}, nil)).To(HaveField("Deleted()", HaveLen(4)))

	g.Expect(os.Symlink("../old", "new/link")).To(Succeed())
	for message, sides := range map[string][2]string{
		"found no Secret": {"empty", "empty"}, "--base broken/deep/x.json: document 1": {"old", "broken"},
		"--base missing: ": {"old", "missing"}, "-f new: link is a link to a directory": {"new", "old"},
	} {
		_, err := ReadChange(sides[:1], sides[1:], nil)
		g.Expect(err).To(MatchError(ContainSubstring(message)))
	}
}
