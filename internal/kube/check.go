package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
)

const (
	// watchDelay is how long a watch may take to bring a change that a live read has shown.
	watchDelay = 5 * time.Second
	// maxWatchDelays bounds the wait for a watch that brings other events meanwhile.
	maxWatchDelays = 4
)

// These are the faults that Check can find. After each, the mirror must be listed again.
var (
	// ErrWentBack means that the server has lost changes, as after a restore of its etcd.
	ErrWentBack = errors.New("the server has gone back in time")
	// ErrStaleLists means that the server answers lists from a watch cache that its etcd contradicts.
	// That lasts until the server is restarted.
	ErrStaleLists = errors.New("the server's lists disagree with its etcd")
	// ErrWatchBehind means that the watch has not brought a change that the server has.
	ErrWatchBehind = errors.New("the watch has missed a change")
)

// anyName serves a list that is made only for its resourceVersion.
const anyName = "secret-courier"

// checkState names the objects that the next Check reads, besides the newest. Either name may be zero.
type checkState struct {
	// previous was the newest at the last Check that passed. A write after a restore would otherwise hide that restore.
	previous types.NamespacedName
	// mismatched is the last object whose Put disagreed with the mirror. unchecked is set until a Check begins.
	mismatched types.NamespacedName
	unchecked  bool
}

// Check compares the newest item with the server, which mostly takes one read of its metadata. If the
// server has lost any write that the mirror knows, it has lost that one. Check needs Version, and
// a resource with namespaces. It returns one of the three errors above, or the error of a request.
func (m *Mirror[Object, Item]) Check(ctx context.Context, objects metadata.Getter) error {
	m.mu.Lock()
	m.checks.unchecked = false
	newest, asked := m.newest(), m.checks
	m.mu.Unlock()

	keys := []types.NamespacedName{asked.mismatched, newest, asked.previous}
	for i, key := range keys {
		if key.Name == "" || slices.Contains(keys[:i], key) {
			continue
		}
		err := m.checkObject(ctx, objects, key)
		// An object in a namespace whose rights have gone would fail every later check.
		if err != nil && (key == newest || !apierrors.IsForbidden(err)) {
			return err
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.checks.previous = newest
	if !m.checks.unchecked {
		m.checks.mismatched = types.NamespacedName{}
	}
	return nil
}

// NeedsCheck reports whether a Put has disagreed with the mirror since the last Check began.
// Mostly the watch was just quicker, but only a Check can tell.
func (m *Mirror[Object, Item]) NeedsCheck() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.checks.unchecked
}

// CheckPosition returns ErrWentBack if the server has not reached the mirror's position.
// A watch from there would skip every event until it has. It needs the right to list in the namespace, or in any if that is empty.
func (m *Mirror[Object, Item]) CheckPosition(ctx context.Context, objects metadata.Getter, namespace string) error {
	known := m.Position()
	_, position, err := listOne(ctx, objects, types.NamespacedName{Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: anyName}, "")
	if err == nil && Older(position, known) {
		return ErrWentBack
	}
	return err
}

// checkObject takes the mirror's state before it asks, so an answer that is older cannot be explained by a race.
func (m *Mirror[Object, Item]) checkObject(ctx context.Context, objects metadata.Getter, key types.NamespacedName) error {
	known, knownPosition := m.versionOf(key), m.Position()
	live, err := getOne(ctx, objects, key)
	if err != nil || live == known {
		return err
	}
	listed, position, err := listOne(ctx, objects, key, "")
	if err != nil {
		return err
	}
	if listed != live {
		// A get comes from etcd, and a list may come from the watch cache. Between two equal gets, they must agree.
		again, err := getOne(ctx, objects, key)
		if err != nil {
			return err
		}
		if again == live {
			return ErrStaleLists
		}
	}
	switch {
	case Older(live, known) || Older(position, knownPosition):
		return ErrWentBack
	case known == "":
		return nil // It may be outside the selection.
	}
	return m.awaitChange(ctx, key, known, live)
}

// awaitChange gives the watch time to replace the known version of an object. live is empty if that has gone.
func (m *Mirror[Object, Item]) awaitChange(ctx context.Context, key types.NamespacedName, known, live string) error {
	before := m.Progress()
	for range maxWatchDelays {
		if !before.watching || m.versionOf(key) != known {
			return nil
		}
		if !Sleep(ctx, watchDelay) {
			return ctx.Err()
		}
		now := m.Progress()
		switch {
		case !now.watching || m.versionOf(key) != known:
			return nil
		case now == before:
			return ErrWatchBehind
		case Older(now.position, live):
			return nil // It is on a slow link, and has yet to get there.
		}
		before = now
	}
	return ErrWatchBehind
}

// WatchProgress changes whenever a watch receives anything.
type WatchProgress struct {
	watching bool
	position string
	received int64
}

// Progress is to be compared with an earlier one.
func (m *Mirror[Object, Item]) Progress() WatchProgress {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.received == nil || time.Now().Before(m.queuedUntil) {
		return WatchProgress{}
	}
	return WatchProgress{watching: true, position: m.position, received: m.received.Load()}
}

// versionOf returns nothing for an object that the mirror lacks.
func (m *Mirror[Object, Item]) versionOf(key types.NamespacedName) string {
	if item, known := m.Get(key); known {
		return m.Version(item)
	}
	return ""
}

// newest needs the lock.
func (m *Mirror[Object, Item]) newest() (newest types.NamespacedName) {
	highest := ""
	for key, item := range m.items {
		if version := m.Version(item); version != "" && (highest == "" || Older(highest, version)) {
			newest, highest = key, version
		}
	}
	return newest
}

// noteDroppedPut asks for a Check of an object whose Put was older than the mirror, unless the mirror has that very version. It needs the lock.
func (m *Mirror[Object, Item]) noteDroppedPut(key types.NamespacedName, version string) {
	if item, known := m.items[key]; m.Version != nil && (!known || m.Version(item) != version) {
		m.checks.mismatched, m.checks.unchecked = key, true
	}
}

// VersionAt returns the resourceVersion that an object had at an earlier position, or nothing if it did not
// exist. A server with another history than the caller has seen gives another answer, however far it has got since.
func VersionAt(ctx context.Context, objects metadata.Getter, key types.NamespacedName, position string) (string, error) {
	version, _, err := listOne(ctx, objects, key, position)
	return version, err
}

// getOne returns nothing for an object that does not exist.
func getOne(ctx context.Context, objects metadata.Getter, key types.NamespacedName) (version string, _ error) {
	err := Do(ctx, func(ctx context.Context) error {
		object, err := objects.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if err == nil {
			version = object.ResourceVersion
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return version, err
}

// listOne is getOne by a list, which also has the server's position. It reads the present if at is empty.
func listOne(ctx context.Context, objects metadata.Getter, key types.NamespacedName, at string) (version, position string, _ error) {
	options := metav1.SingleObject(metav1.ObjectMeta{Name: key.Name, ResourceVersion: at})
	if at != "" {
		options.ResourceVersionMatch = metav1.ResourceVersionMatchExact
	}
	err := Do(ctx, func(ctx context.Context) error {
		list, err := objects.Namespace(key.Namespace).List(ctx, options)
		if err != nil {
			return err
		}
		position = list.ResourceVersion
		if len(list.Items) > 0 {
			version = list.Items[0].ResourceVersion
		}
		return nil
	})
	return version, position, err
}
