package kind

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

func TestFindEngine(t *testing.T) {
	const answers, clientOnly = "#!/bin/sh\n", "#!/bin/sh\n[ \"$1\" = -v ]\n"
	for name, test := range map[string]struct {
		programs map[string]string
		want     string
	}{
		"none":                    {},
		"a client with no daemon": {programs: map[string]string{"docker": clientOnly}},
		"docker first":            {programs: map[string]string{"docker": answers, "podman": answers}, want: "docker"},
		"podman otherwise":        {programs: map[string]string{"docker": clientOnly, "podman": answers}, want: "podman"},
	} {
		t.Run(name, func(t *testing.T) {
			directory := t.TempDir()
			for program, script := range test.programs {
				if err := os.WriteFile(filepath.Join(directory, program), []byte(script), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			t.Setenv("PATH", directory)
			engine, _, err := findEngine(t.Context())
			if engine != test.want || (test.want == "" && (err == nil || !strings.Contains(err.Error(), "start one"))) {
				t.Fatalf("got %q, %v; want %q", engine, err, test.want)
			}
		})
	}
}

func TestConfigurationIsOneNodeOnLoopback(t *testing.T) {
	config := configuration()
	v1alpha4.SetDefaultsCluster(config)
	if len(config.Nodes) != 1 || config.Nodes[0].Role != v1alpha4.ControlPlaneRole || config.Networking.APIServerAddress != "127.0.0.1" {
		t.Fatalf("got %+v", config)
	}
}
