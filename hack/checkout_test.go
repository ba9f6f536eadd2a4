package hack

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// checkout is a copy of the Makefile and the scripts, on a machine that has only a shell's usual tools.
type checkout struct {
	t           *testing.T
	root        string
	environment []string
}

func newCheckout(t *testing.T) *checkout {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	c := &checkout{t: t, root: root, environment: []string{"PATH=" + filepath.Join(root, "path")}}
	for _, name := range []string{"Makefile", "hack/need.sh", "hack/update.sh", "hack/fuzz.sh", "hack/dist.sh", "hack/push.sh"} {
		content, err := os.ReadFile(filepath.Join("..", name))
		if err != nil {
			t.Fatal(err)
		}
		c.write(name, string(content))
	}
	for name := range strings.FieldsSeq("bash make cat cksum comm cp cut dirname find grep mkdir mktemp rm sed sort tar") {
		program, err := exec.LookPath(name)
		if err != nil {
			t.Fatal(err)
		}
		c.script("path/"+name, "exec '"+program+`' "$@"`)
	}
	return c
}

func (c *checkout) write(name, content string) {
	c.t.Helper()
	path := filepath.Join(c.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		c.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		c.t.Fatal(err)
	}
}

func (c *checkout) script(name, body string) {
	c.t.Helper()
	c.write(name, "#!/bin/sh\n"+body+"\n")
}

// run returns what a shell command prints, with the checkout's own path left out.
func (c *checkout) run(command string) (stdout, stderr string, err error) {
	var out, complaints bytes.Buffer
	shell := exec.CommandContext(c.t.Context(), "/bin/sh", "-c", command)
	shell.Dir, shell.Env = c.root, c.environment
	shell.Stdout, shell.Stderr = &out, &complaints
	err = shell.Run()
	return strings.TrimSpace(strings.ReplaceAll(out.String(), c.root+"/", "")), complaints.String(), err
}

func (c *checkout) expectOutput(command, want string) {
	c.t.Helper()
	if got, stderr, err := c.run(command); err != nil || got != want {
		c.t.Errorf("%s printed %q, want %q: %v\n%s", command, got, want, err, stderr)
	}
}

func (c *checkout) expectFailure(command, cause string) {
	c.t.Helper()
	if _, stderr, err := c.run(command); err == nil || !strings.Contains(stderr, cause) {
		c.t.Errorf("%s must fail with %q: %v\n%s", command, cause, err, stderr)
	}
}
