package cache

import (
	"context"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/remote"
)

// probeInterval, with the request's own deadline, is how soon a frozen connection or a restore is noticed.
const probeInterval = 25 * time.Second

// Connection is the use of one version of a cluster's credentials, from the first
// request until a failure. Once it has ended, every use of it fails.
type Connection struct {
	cache   *Cache
	cluster *remote.Cluster
	store   *store
	ctx     context.Context
	cancel  context.CancelFunc

	// The cache's lock guards the rest.

	// client is nil while it is in the LRU.
	client *kube.Client
	// idled is set from when the client comes out of the LRU until the cluster answers. Its connection may have been dropped meanwhile.
	idled bool
	// uses counts the requests and watches under way.
	uses int
	// hasSlot is set while the cluster counts toward Options.MaxWatched.
	hasSlot      bool
	listProgress listProgress

	probing   bool
	probes    int
	lastProbe time.Time
	// nextProbe is zero if none is planned.
	nextProbe time.Time
	// No probe starts before quietUntil, which is set when one gets a 429.
	quietUntil time.Time
}

// Cluster is the registration as it is now, for messages.
func (c *Connection) Cluster() *remote.Cluster {
	c.cache.mu.Lock()
	defer c.cache.mu.Unlock()
	return c.cache.cluster
}

// Ended reports whether the connection has failed or was cut off.
func (c *Connection) Ended() bool { return c.ctx.Err() != nil }

// Use calls do with a client, and with a context that ends with the connection.
func (c *Connection) Use(do func(context.Context, *kube.Client) error) (err error) {
	c.cache.mu.Lock()
	client, err := c.acquire()
	c.cache.mu.Unlock()
	defer func() {
		c.cache.mu.Lock()
		defer c.cache.mu.Unlock()
		if err == nil {
			c.noteContact()
		}
		c.endUse()
	}()
	if err != nil {
		return err
	}
	return c.cache.pool.blame(do(c.ctx, client))
}

func (c *Connection) noteContact() { c.store.lastContact, c.idled = time.Now(), false }

// Suspect brings the next probe forward. One request may fail for reasons of its
// own, so only a probe says that the cluster is at fault.
func (c *Connection) Suspect() {
	c.cache.mu.Lock()
	defer c.cache.mu.Unlock()
	c.probeSoon(time.Now())
	c.cache.advance()
}

func (c *Connection) probeSoon(now time.Time) {
	c.nextProbe = model.Latest(c.lastProbe.Add(time.Second), now)
}

// acquire returns the client, and keeps it from being closed or put in the LRU. endUse must follow, also if acquire fails.
func (c *Connection) acquire() (*kube.Client, error) {
	c.uses++
	if c.Ended() {
		return nil, c.ctx.Err()
	}
	err := c.ensureClient()
	return c.client, err
}

func (c *Connection) endUse() {
	c.uses--
	c.disconnectIfUnused()
}

func (c *Connection) ensureClient() (err error) {
	if c.client != nil {
		return nil
	}
	pool := c.cache.pool
	c.client = pool.idleClients.Take(c.cluster.ID, c.cluster.Credentials.Version)
	c.idled = c.client != nil
	if c.idled {
		pool.activity.CacheHits.Inc()
		return nil
	}
	pool.activity.CacheMisses.Inc()
	c.client, err = pool.access().connect(c.cluster, c.cache.policy, c.cache.tokenSource)
	return err
}

// release hands the client of an unwatched cluster to the LRU.
func (c *Connection) release() {
	if c.client == nil || c.hasSlot || c.uses > 0 {
		return
	}
	pool := c.cache.pool
	if pool.idleClients.Put(c.cluster.ID, c.cluster.Credentials.Version, c.client) {
		pool.activity.CacheEvictions.Inc()
	}
	c.client = nil
}

func (c *Connection) close() {
	c.cancel()
	c.releaseSlot()
	c.cache.pool.idleClients.Drop(c.cluster.ID)
	c.disconnectIfUnused()
}

// disconnectIfUnused waits for the last use. A Secret that is being replaced is still created after its Delete, even if the connection has ended.
func (c *Connection) disconnectIfUnused() {
	if c.Ended() && c.uses == 0 && c.client != nil {
		c.client.Disconnect()
		c.client = nil
	}
}

func (c *Connection) takeSlot(now time.Time) bool {
	if pool := c.cache.pool; !c.hasSlot && pool.watchSlots.TryAcquire(1) {
		pool.activity.WatchedClusters.Inc()
		c.hasSlot = true
		c.nextProbe = wholeSecond(now.Add(rand.N(probeInterval)))
	}
	return c.hasSlot
}

func (c *Connection) releaseSlot() {
	if pool := c.cache.pool; c.hasSlot {
		pool.watchSlots.Release(1)
		pool.activity.WatchedClusters.Dec()
		c.hasSlot = false
		c.nextProbe = time.Time{}
	}
}

// wholeSecond rounds up, so that the probes of a large fleet share their wake-ups.
func wholeSecond(at time.Time) time.Time { return at.Add(time.Second - time.Duration(at.Nanosecond())) }

// advanceProbe starts a probe if one is due, and returns when the next is, or zero.
// Only a watched cluster is probed regularly: the lists of any other show that it is alive.
func (c *Connection) advanceProbe(now time.Time) time.Time {
	if c.store.needsCheck() {
		c.probeSoon(now)
	}
	switch {
	case c.probing || c.nextProbe.IsZero():
		return time.Time{}
	case c.nextProbe.After(now) || c.quietUntil.After(now):
		return model.Latest(c.nextProbe, c.quietUntil)
	}
	c.probing, c.lastProbe = true, now
	c.nextProbe = time.Time{}
	if c.hasSlot {
		c.nextProbe = wholeSecond(now.Add(probeInterval - time.Second))
	}
	c.cache.start(c.newProbe(), func(err error, cutOff bool) {
		c.probing = false
		overloaded := apierrors.IsTooManyRequests(err)
		if err == nil {
			c.noteContact()
		} else if overloaded {
			c.quietUntil = time.Now().Add(kube.RetryDelay(1, err))
		}
		if err != nil && !overloaded && !cutOff {
			c.cache.fail(err)
		} else if !c.hasSlot {
			c.cache.changed() // So that the caller says again that it is idle.
		}
	})
	return time.Time{}
}

// Refusals returns how often the cluster has said that it is overloaded. The count begins again with each new client.
func (c *Connection) Refusals() int64 {
	c.cache.mu.Lock()
	defer c.cache.mu.Unlock()
	if c.client == nil {
		return 0
	}
	return c.client.Refusals()
}
