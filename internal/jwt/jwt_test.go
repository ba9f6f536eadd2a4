package jwt_test

import (
	"encoding/base64"
	"testing"
	"time"

	"github.com/secret-courier/secret-courier/internal/jwt"
)

func TestReadTakesOnlyTimesThatCanBeStored(t *testing.T) {
	for payload, want := range map[string]jwt.Claims{
		`{"iss":"i","sub":"s","iat":10,"exp":20.5}`: {Issuer: "i", Subject: "s", Issued: time.Unix(10, 0), Expires: time.Unix(20, 0)},
		`{"sub":"s"}`:           {Subject: "s"},
		`{"iat":-1,"exp":1e30}`: {},
		`{"exp":"soon"}`:        {},
		`not JSON`:              {},
	} {
		for _, encoding := range []*base64.Encoding{base64.RawURLEncoding, base64.URLEncoding} {
			if got := jwt.Read("head." + encoding.EncodeToString([]byte(payload)) + ".signature\n"); got != want {
				t.Errorf("%s gives %+v, not %+v", payload, got, want)
			}
		}
	}
	if got := jwt.Read("opaque"); got != (jwt.Claims{}) {
		t.Errorf("a token that is no JWT gives %+v", got)
	}
}
