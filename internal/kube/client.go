package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/client-go/util/flowcontrol"
)

// Options tune a Client.
type Options struct {
	// QPS limits the requests per second, with bursts of twice that. Zero means
	// no limit. Admin credentials are exempt from the server's own limits.
	QPS       float32
	UserAgent string
	// OnRequest, if set, is told of each request. The code is 0 if there was no answer.
	OnRequest func(method string, code int)
	// MayWrite, if set, is asked as each request but a GET is sent. Its error fails that request.
	MayWrite func() error
	// PingInterval is how long an HTTP/2 connection may be silent before it is pinged. Zero means client-go's 30 seconds.
	// A closed connection stays in memory for this long too, since HTTP/2 never stops the timer of its next ping.
	PingInterval time.Duration
}

// Client is a set of typed clients for one API server. It does no discovery.
type Client struct {
	Core     corev1.CoreV1Interface
	Apps     appsv1.AppsV1Interface
	Batch    batchv1.BatchV1Interface
	Metadata metadata.Interface

	config  *rest.Config
	http    *http.Client
	dialer  *connrotation.Dialer
	traffic *traffic
}

// NewClient builds a client. It makes no request.
func NewClient(base *rest.Config, options Options) (*Client, error) {
	// An idle connection that the network has dropped is closed after 45 seconds, mostly before a periodic list waits on it.
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 5 * time.Second, Count: 3}
	dialer := &net.Dialer{Timeout: RequestTimeout, KeepAliveConfig: keepAlive}
	c := &Client{config: rest.CopyConfig(base), traffic: &traffic{}}
	c.dialer = connrotation.NewDialer(c.traffic.dial(dialer))
	c.config.Dial = c.dialer.DialContext
	c.config.UserAgent = options.UserAgent
	c.config.ContentType = runtime.ContentTypeProtobuf
	c.config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c.config.Timeout = 0 // It would cut watches; requests have deadlines instead.
	// A webhook's warning may quote the object.
	c.config.WarningHandlerWithContext = rest.NoWarnings{}
	c.config.QPS, c.config.RateLimiter = -1, nil
	if options.QPS > 0 {
		c.config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(options.QPS, max(1, int(2*options.QPS)))
	}

	transport, err := newTransport(c.config, options.PingInterval)
	if err != nil {
		return nil, fmt.Errorf("build transport: %w", err)
	}
	if c.config.ExecProvider != nil {
		transport = abandoningTransport{next: transport}
	}
	if options.MayWrite != nil {
		transport = fencedTransport{next: transport, mayWrite: options.MayWrite}
	}
	c.http = &http.Client{
		Transport: &guardedTransport{next: transport, traffic: c.traffic, onRequest: options.OnRequest, connected: make(chan struct{})},
		// A redirect would carry the credentials and the Secret to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c.Core, err = corev1.NewForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	c.Apps, err = appsv1.NewForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	c.Batch, err = batchv1.NewForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	c.Metadata, err = metadata.NewForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Host is the server's address.
func (c *Client) Host() string { return c.config.Host }

// BytesReceived counts all that has arrived from the server.
func (c *Client) BytesReceived() int64 { return c.traffic.received.Load() }

// Refusals counts the answers by which the server has said that it is overloaded.
func (c *Client) Refusals() int64 { return c.traffic.refusals.Load() }

// Custom returns a client for one version of a group of custom resources.
func (c *Client) Custom(version schema.GroupVersion, addToScheme func(*runtime.Scheme) error) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.config)
	config.GroupVersion, config.APIPath = &version, "/apis"
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientForConfigAndClient(config, c.http)
}

// Probe makes the cheapest request that shows the connection to be alive and the
// credentials to be accepted. A silent watch shows neither.
func (c *Client) Probe(ctx context.Context) error {
	if err := c.ProbeServing(ctx); !apierrors.IsTooManyRequests(err) {
		return err
	}
	return nil
}

// ProbeServing is Probe, but returns the 429 of a server that is alive and overloaded.
func (c *Client) ProbeServing(ctx context.Context) error {
	err := Do(ctx, func(ctx context.Context) error {
		return c.Core.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil // The server answered.
	}
	return err
}

// Disconnect cuts every connection, busy ones too. The next request dials anew.
func (c *Client) Disconnect() { c.dialer.CloseAll() }
