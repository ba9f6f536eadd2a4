package conn

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"k8s.io/client-go/rest"
)

func TestAProbedClientSpeaksHTTP2AndIsFreedOnceDisconnected(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.ProtoMajor != 2 || request.Header.Get("Authorization") != "Bearer token" {
			t.Errorf("got %s with %q", request.Proto, request.Header.Get("Authorization"))
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	client, err := NewClient(&rest.Config{Host: server.URL, BearerToken: "token", TLSClientConfig: rest.TLSClientConfig{CAData: authority}}, Options{Probed: true})
	if err == nil {
		err = client.Probe(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	// Each connection points to this.
	counter := weak.Make(client.traffic)
	client.Disconnect()
	// The timer of a ping would last for 30 seconds.
	for began := time.Now(); counter.Value() != nil; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatal("the closed connection is still in memory")
		}
		runtime.GC()
	}
}

type scriptedConn struct {
	net.Conn
	script io.Reader
}

func (c scriptedConn) Read(p []byte) (int, error) { return c.script.Read(p) }

func TestReadsEndWhereTLSRecordsDo(t *testing.T) {
	const header = "\x17\x03\x03\x00"
	for name, test := range map[string]struct {
		room int
		want []string
	}{
		"two records":          {100, []string{header + "\x03", "one", header + "\x05", "other"}},
		"an empty record":      {100, []string{header + "\x00", header + "\x01", "a"}},
		"a small buffer":       {4, []string{header, "\x05", "othe", "r"}},
		"another protocol":     {100, []string{"HTTP/", "1.1 200 OK"}},
		"a header that is cut": {100, []string{"\x17\x03"}},
	} {
		t.Run(name, func(t *testing.T) {
			connection := &recordConn{Conn: scriptedConn{script: strings.NewReader(strings.Join(test.want, ""))}}
			var got []string
			buffer := make([]byte, test.room)
			for n, err := connection.Read(buffer); err == nil; n, err = connection.Read(buffer) {
				got = append(got, string(buffer[:n]))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("read %q", got)
			}
		})
	}
}
