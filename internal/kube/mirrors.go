package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Feeds has a feed for each of some namespaces, or one for all under the empty name.
type Feeds map[string]Feed

// FeedsIn makes a feed for each namespace. With none, it makes one for all.
func FeedsIn(namespaces []string, feed func(namespace string) Feed) Feeds {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	feeds := Feeds{}
	for _, namespace := range namespaces {
		feeds[namespace] = feed(namespace)
	}
	return feeds
}

// EachIn is Each for several feeds.
func EachIn[Object metav1.Object](ctx context.Context, feeds Feeds, visit func(Object)) error {
	for _, feed := range feeds {
		if _, err := Each(ctx, feed, visit); err != nil {
			return err
		}
	}
	return nil
}

// Mirrors follows one resource in several namespaces, for a client that may not watch them all at once.
// Each namespace has a Mirror of its own, since the watches are in no order among each other.
type Mirrors[Object metav1.Object, Item any] struct {
	// Changed must be set. It is as in a Mirror, but is first called once every namespace has been listed. After a later list, the key has only that feed's namespace.
	Changed func(key types.NamespacedName)
	// Listed, if set, is called after each list of one feed, before anything else hears of it.
	Listed func(namespace string)

	feeds Feeds
	parts map[string]*Mirror[Object, Item]
	// none stands in for the namespaces that have no feed. It is never listed, so it stays empty.
	none Mirror[Object, Item]

	// mu is held during each call of Changed and of Follow's report, so that no two run at once.
	mu sync.Mutex
	// unlisted has the namespaces whose last list has failed, or is yet to end. isWhole is set once there has been none.
	unlisted map[string]bool
	isWhole  bool
}

// NewMirrors takes the Reduce and Version of a Mirror. Reduce may be called from several goroutines at once.
func NewMirrors[Object metav1.Object, Item any](feeds Feeds, reduce func(Object) (Item, bool), version func(Item) string) *Mirrors[Object, Item] {
	m := &Mirrors[Object, Item]{feeds: feeds, parts: map[string]*Mirror[Object, Item]{}, unlisted: map[string]bool{}}
	m.none.Reduce = func(Object) (item Item, keep bool) { return item, false }
	for namespace := range feeds {
		m.parts[namespace], m.unlisted[namespace] = &Mirror[Object, Item]{Reduce: reduce, Version: version}, true
	}
	return m
}

// Parts returns the mirror of each feed. The map must not be changed.
func (m *Mirrors[Object, Item]) Parts() map[string]*Mirror[Object, Item] { return m.parts }

// In returns the mirror that has the objects of a namespace.
func (m *Mirrors[Object, Item]) In(namespace string) *Mirror[Object, Item] {
	return cmp.Or(m.parts[namespace], m.parts[metav1.NamespaceAll], &m.none)
}

// Get returns one item.
func (m *Mirrors[Object, Item]) Get(key types.NamespacedName) (Item, bool) {
	return m.In(key.Namespace).Get(key)
}

// Items returns the items of one feed's namespace, or of all if that is empty, in a map that the caller owns.
func (m *Mirrors[Object, Item]) Items(namespace string) map[types.NamespacedName]Item {
	if part := m.parts[namespace]; part != nil {
		return part.Items()
	}
	all := map[types.NamespacedName]Item{}
	for _, part := range m.parts {
		maps.Copy(all, part.Items())
	}
	return all
}

// Follow is as in a Mirror, but reports nil only while the last list of every namespace has succeeded.
func (m *Mirrors[Object, Item]) Follow(ctx context.Context, report func(error)) {
	var following sync.WaitGroup
	for namespace, part := range m.parts {
		part.Changed = func(key types.NamespacedName) { m.notify(namespace, key) }
		following.Go(func() {
			part.Follow(ctx, m.feeds[namespace], func(err error) {
				if err == nil && m.Listed != nil {
					m.Listed(namespace)
				}
				m.noteResult(namespace, err, report)
			})
		})
	}
	following.Wait()
}

func (m *Mirrors[Object, Item]) noteResult(namespace string, err error, report func(error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		delete(m.unlisted, namespace)
	} else if !errors.Is(err, ErrWatchFailed) {
		m.unlisted[namespace] = true
	}
	if err != nil || len(m.unlisted) == 0 {
		report(err)
	}
}

func (m *Mirrors[Object, Item]) notify(namespace string, key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.isWhole && key.Name == "":
		key.Namespace = namespace
	case m.isWhole:
	case len(m.unlisted) > 0:
		return
	default:
		m.isWhole = true
		if m.Changed(types.NamespacedName{}); key.Name == "" {
			return
		}
	}
	m.Changed(key)
}
