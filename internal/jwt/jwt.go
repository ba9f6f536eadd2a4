// Package jwt reads what a bearer token says of itself. It checks no signature, so a claim is no proof.
package jwt

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/secret-courier/secret-courier/remote/restconfig"
)

// Claims are no secret: they do not let anybody make the token. What a token lacks is zero.
type Claims struct {
	Issuer, Subject string
	Issued, Expires time.Time
}

// lastSecond is the end of the year 9999. A later time cannot be stored in a Kubernetes object.
const lastSecond = 253402300799

// Read returns the claims of a token, or none if it is no JWT.
func Read(token string) Claims {
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) != 3 {
		return Claims{}
	}
	var raw struct {
		Issuer  string  `json:"iss"`
		Subject string  `json:"sub"`
		Issued  float64 `json:"iat"`
		Expires float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &raw) != nil {
		return Claims{}
	}
	return Claims{Issuer: raw.Issuer, Subject: raw.Subject, Issued: timeOf(raw.Issued), Expires: timeOf(raw.Expires)}
}

// InKubeconfig returns the claims of the token in a kubeconfig's current context.
func InKubeconfig(config *clientcmdapi.Config) Claims {
	current := config.Contexts[restconfig.ContextName(config)]
	if current == nil || config.AuthInfos[current.AuthInfo] == nil {
		return Claims{}
	}
	return Read(config.AuthInfos[current.AuthInfo].Token)
}

func timeOf(seconds float64) time.Time {
	if seconds < 1 || seconds > lastSecond {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0)
}
