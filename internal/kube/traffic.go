package kube

import (
	"context"
	"net"
	"sync/atomic"
)

// traffic counts the bytes on all of a client's connections, and the answers of 429.
type traffic struct{ received, sent, refusals atomic.Int64 }

func (t *traffic) total() int64 { return t.received.Load() + t.sent.Load() }

func (t *traffic) dial(dialer *net.Dialer) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		connection, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &countedConn{Conn: connection, traffic: t}, nil
	}
}

type countedConn struct {
	net.Conn
	traffic *traffic
}

func (c *countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.traffic.received.Add(int64(n))
	return n, err
}

func (c *countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.traffic.sent.Add(int64(n))
	return n, err
}
