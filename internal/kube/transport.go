package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
)

// maxAnswer bounds one response, or one event of a watch. An API server takes
// no object over 3 MiB.
const maxAnswer = 8 << 20

// ErrTooLarge reports an answer that was cut off to protect memory.
var ErrTooLarge = errors.New("the answer is larger than 8 MiB")

// meter counts the bytes of the current answer. A watch supplies its own
// through the context, and resets it at each event.
type meter struct{ atomic.Int64 }

type meterKey struct{}

func withMeter(ctx context.Context) (context.Context, *meter) {
	m := &meter{}
	return context.WithValue(ctx, meterKey{}, m), m
}

// guardedTransport is the outermost transport of a Client. It bounds the size of each answer,
// heeds Retry-After, tells the request's deadline of its progress, and reports it to Options.OnRequest.
type guardedTransport struct {
	next      http.RoundTripper
	traffic   *traffic
	onRequest func(method string, code int)
	pauses    pauses

	// begun is set by the first request.
	begun atomic.Bool
	// connected is closed once the first request has its connection, or has failed.
	connected chan struct{}
}

func (t *guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Other requests wait until the first has its connection. Otherwise net/http,
	// not knowing yet that the server speaks HTTP/2, would dial for each of them
	// and then drop all but one connection. TLS handshakes are our main cost.
	if ctx := request.Context(); t.begun.CompareAndSwap(false, true) {
		release := sync.OnceFunc(func() { close(t.connected) })
		defer release()
		request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}))
	} else {
		select {
		case <-t.connected:
		case <-ctx.Done():
		}
	}

	if request.ContentLength > maxSentFrame {
		request = request.Clone(request.Context())
		request.Body = smallReads{request.Body}
	}
	deadline, _ := request.Context().Value(deadlineKey{}).(*deadline)
	if deadline != nil {
		request = withServerTimeout(request)
		deadline.sending(request, t.traffic)
	}

	response, err := t.send(request)
	if err == nil {
		observeClock(request.Context(), response.Header)
		m, ok := request.Context().Value(meterKey{}).(*meter)
		if !ok {
			m = &meter{}
		}
		body := &meteredBody{ReadCloser: response.Body, meter: m, contentType: response.Header.Get("Content-Type")}
		retryAt := limitRetries(request.Context(), response)
		if deadline != nil && deadline.received(response.StatusCode, retryAt) {
			body.deadline = deadline
		}
		response.Body = body
	}
	return response, err
}

// send passes a request on, unless the server has asked for a pause that still lasts.
func (t *guardedTransport) send(request *http.Request) (*http.Response, error) {
	if refusal := t.pauses.refusal(request); refusal != nil {
		if request.Body != nil {
			_ = request.Body.Close() // It is in memory.
		}
		return refusal, nil
	}
	response, err := t.next.RoundTrip(request)
	code := 0
	if err == nil {
		code = response.StatusCode
		t.pauses.note(request, response)
		// An eviction gets a 429 from a disruption budget, which says nothing about the server's load.
		if code == http.StatusTooManyRequests && !strings.HasSuffix(request.URL.Path, "/eviction") {
			t.traffic.refusals.Add(1)
		}
	}
	if t.onRequest != nil {
		t.onRequest(request.Method, code)
	}
	return response, err
}

type meteredBody struct {
	io.ReadCloser
	meter       *meter
	contentType string
	// deadline may be nil.
	deadline *deadline
}

func (b *meteredBody) Read(p []byte) (int, error) {
	if b.meter.Load() > maxAnswer {
		return 0, ErrTooLarge
	}
	n, err := b.ReadCloser.Read(p)
	b.meter.Add(int64(n))
	if b.deadline != nil && n > 0 {
		b.deadline.progress()
	}
	return n, err
}
