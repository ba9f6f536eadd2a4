// Package harmless holds what the fuzz tests ask of every parser of credentials.
package harmless

import (
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// Check fails the test if a refusal quotes the token, or if what was accepted is more than data.
func Check(t *testing.T, token string, config *rest.Config, err error) {
	t.Helper()
	switch {
	case err != nil:
		if strings.Contains(err.Error(), token[:7]) {
			t.Fatalf("the error quotes the token: %v", err)
		}
	case config.BearerTokenFile+config.CAFile+config.CertFile+config.KeyFile != "":
		t.Fatalf("it would read a file: %v", config)
	case config.ExecProvider != nil || config.AuthProvider != nil:
		t.Fatalf("it would run a program: %v", config)
	case config.Insecure || !strings.HasPrefix(config.Host, "https://"):
		t.Fatalf("it would not verify the server: %v", config)
	}
}
