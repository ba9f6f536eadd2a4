package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

const (
	watchDuration = 5 * time.Minute
	// A watch that ends sooner than this has failed rather than timed out.
	shortestWatch = time.Second
)

// ErrWatchEnded reports a watch that the server closed right after opening it.
var ErrWatchEnded = errors.New("the server closed the watch at once")

// Mirror keeps an Item for each Object of a Feed. Set the exported fields
// before first use. Items are shared and must not be changed. List and Watch
// must not run at the same time; everything else may.
type Mirror[Object metav1.Object, Item any] struct {
	// Reduce keeps what is needed of an object, or returns false to ignore it.
	// It may take the object apart, and also sees a deleted object's last state.
	Reduce func(Object) (Item, bool)
	// Same, if set, says that the difference between two items is not worth a call of Changed.
	Same func(before, after Item) bool
	// Changed, if set, is called after a watch event has changed an item, and
	// with the zero key after a list that Watch or Follow has made.
	Changed func(key types.NamespacedName)

	mu       sync.Mutex
	items    map[types.NamespacedName]Item
	position string
	// ahead holds the versions of the results of Put that the watch has yet to reach.
	ahead map[types.NamespacedName]string
}

// List replaces the content with that of the feeds. After an error it is unchanged.
func (m *Mirror[Object, Item]) List(ctx context.Context, feeds ...Feed) error {
	m.mu.Lock()
	clear(m.ahead) // The list will cover every write that came before it.
	m.mu.Unlock()
	items := map[types.NamespacedName]Item{}
	var position string
	for _, feed := range feeds {
		version, err := Each(ctx, feed, func(object Object) {
			key := keyOf(object)
			if item, keep := m.Reduce(object); keep {
				items[key] = item
			}
		})
		if err != nil {
			return err
		}
		// The earliest: a write since then may be missing from the first feed.
		position = cmp.Or(position, version)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, version := range m.ahead {
		if item, kept := m.items[key]; kept && newer(version, position) {
			items[key] = item
		} else {
			delete(m.ahead, key)
		}
	}
	m.items, m.position = items, position
	return nil
}

// Watch follows the feed from the last List until that fails or ctx ends. It
// lists again if the server has forgotten that point.
func (m *Mirror[Object, Item]) Watch(ctx context.Context, feed Feed) error {
	for {
		began := time.Now()
		err := m.watchOnce(ctx, feed)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
			if !Sleep(ctx, shortestWatch-time.Since(began)) {
				return ctx.Err()
			}
			if err := m.List(ctx, feed); err != nil {
				return err
			}
			m.notify(types.NamespacedName{})
		case err != nil:
			return err
		case time.Since(began) < shortestWatch:
			return ErrWatchEnded
		}
	}
}

// Follow lists and watches until ctx ends. It reports nil after each list, and
// each failure; a resource that is not served yet is looked for every few seconds.
func (m *Mirror[Object, Item]) Follow(ctx context.Context, feed Feed, report func(error)) {
	for failures := 1; ; failures++ {
		began := time.Now()
		err := m.List(ctx, feed)
		if err == nil {
			report(nil)
			m.notify(types.NamespacedName{})
			err = m.Watch(ctx, feed)
			if time.Since(began) > longestDelay {
				failures = 1
			}
		}
		if ctx.Err() != nil {
			return
		}
		report(err)
		// Everything waits for a feed that is followed, so the delay stays short.
		if !Sleep(ctx, Backoff(min(failures, 4))) {
			return
		}
	}
}

func (m *Mirror[Object, Item]) watchOnce(ctx context.Context, feed Feed) error {
	duration := wait.Jitter(watchDuration, 1)
	ctx, cancel := context.WithTimeout(ctx, duration+RequestTimeout)
	defer cancel()
	ctx, received := withMeter(ctx)

	options := feed.selection
	options.AllowWatchBookmarks, options.TimeoutSeconds = true, ptr.To(int64(duration.Seconds()))
	m.mu.Lock()
	options.ResourceVersion = m.position
	m.mu.Unlock()
	stream, err := feed.watch(ctx, options)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		received.Store(0)
		object, ok := event.Object.(Object)
		if !ok {
			return fmt.Errorf("unexpected %T in a watch", event.Object)
		}
		if key := keyOf(object); m.apply(event.Type, key, object) {
			m.notify(key)
		}
	}
	return nil
}

func (m *Mirror[Object, Item]) apply(event watch.EventType, key types.NamespacedName, object Object) (changed bool) {
	version := object.GetResourceVersion()
	var item Item
	var keep bool
	if event != watch.Bookmark {
		item, keep = m.Reduce(object)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.position = version
	if put, waiting := m.ahead[key]; waiting {
		if !newer(put, version) {
			delete(m.ahead, key)
		}
		if !newer(version, put) {
			return false
		}
	}
	before, known := m.items[key]
	if !keep || event == watch.Deleted {
		delete(m.items, key)
		return known
	}
	m.items[key] = item
	return !known || m.Same == nil || !m.Same(before, item)
}

// Put records an object that the caller has just written or read, unless the
// watch is already past it.
func (m *Mirror[Object, Item]) Put(object Object) {
	key, version := keyOf(object), object.GetResourceVersion()
	item, keep := m.Reduce(object)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.items == nil || (m.position != "" && !newer(version, m.position)) {
		return
	}
	if m.ahead == nil {
		m.ahead = map[types.NamespacedName]string{}
	}
	m.ahead[key] = version
	if keep {
		m.items[key] = item
	} else {
		delete(m.items, key)
	}
}

// Forget drops an item that the caller knows to be gone, unless a newer one has
// taken its place: stale says whether the item is still the one that went.
func (m *Mirror[Object, Item]) Forget(key types.NamespacedName, stale func(Item) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if item, known := m.items[key]; known && stale(item) {
		delete(m.items, key)
	}
}

// Get returns one item.
func (m *Mirror[Object, Item]) Get(key types.NamespacedName) (Item, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	item, known := m.items[key]
	return item, known
}

// Items returns a map that the caller owns. It is nil until a List has succeeded.
func (m *Mirror[Object, Item]) Items() map[types.NamespacedName]Item {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.items)
}

func (m *Mirror[Object, Item]) notify(key types.NamespacedName) {
	if m.Changed != nil {
		m.Changed(key)
	}
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// newer orders resourceVersions. Where a server's cannot be ordered, any other
// version counts as newer.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return order > 0 || (err != nil && version != than)
}
