package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
	"github.com/secret-courier/secret-courier/remote"
)

// entry is what is cached of a Secret that is a source, or that a provider uses.
type entry struct {
	// These come from the list or the watch.
	meta     metadata
	seen     time.Time
	isSource bool
	isUsed   bool // by a provider

	// wanted is set once somebody needs the data. A kubeconfig without a Cluster is never fetched.
	wanted bool
	// placeholder stands in for the parsed source until the data has been
	// fetched. It is kept so that snapshots share one pointer, and see no change.
	placeholder *source.Source

	// These come from fetches, which may return an earlier or a later version than meta's.
	// After a failure, secret is the last one fetched, and source has the error.
	secret   *corev1.Secret
	source   *source.Source
	err      error
	versions []credentialsVersion
}

// upToDate reports whether a fetch would bring nothing new.
func (e *entry) upToDate() bool {
	return e.secret != nil && e.err == nil && e.secret.ResourceVersion == e.meta.ResourceVersion &&
		(!e.isSource || e.source != nil)
}

// secretInfo is what the mirror keeps of every Secret on the hub.
type secretInfo struct {
	// meta is nil unless the Secret is a source, or a provider uses it.
	meta metadata
	// candidate says whether the Secret could be an input.
	candidate source.Candidate
}

// secrets caches the hub's sources and credentials. This file follows their
// metadata, fetch.go gets their data, and reader.go hands it out.
type secrets struct {
	server server
	// isUsed reports, from a Secret's own metadata, whether a provider uses it.
	isUsed func(metadata) bool
	// isNamed reports whether an inventory's object names a Secret as its credentials. That
	// can change with no edit of the Secret, and referencesChanged must then be called.
	isNamed func(types.NamespacedName) bool
	changed func(concernsClusters bool)
	mirror  *kube.Mirrors[metadata, secretInfo]
	inputs  *inputs
	// listFailing is set while the entries cannot be kept current.
	listFailing atomic.Bool
	// staleLists is set while the hub's API server answers lists from a cache
	// that disagrees with its etcd, as after a restore under a running server.
	staleLists atomic.Bool
	// credentialsFailed is set when a provider's Secret cannot be fetched, until a refresh has seen that.
	credentialsFailed atomic.Bool
	// restoreCheck is the function that was given to Hub.SetRestoreCheck, or nil.
	restoreCheck func(context.Context) (bool, error)

	// mu also guards the fields of each entry. The mirror's lock may be taken while it is held.
	mu      sync.Mutex
	queue   workqueue.TypedRateLimitingInterface[types.NamespacedName]
	entries map[types.NamespacedName]*entry
	// prefetched has the Secrets that were listed with their data, until the first snapshot.
	prefetched map[types.NamespacedName]*corev1.Secret
	// moved has the sources that clusterctl has taken to another hub.
	moved map[types.NamespacedName]bool
	// lost has the sources that the hub has lacked since it was restored from a backup.
	lost map[types.NamespacedName]bool
	// departed has the sources that have gone since the last snapshot was read.
	departed map[types.NamespacedName]source.Departure
	// restore is set once the hub is found to have been restored from a backup. The entries then stay as they are.
	restore *Restore
	// unlisted is why no list has succeeded yet, and nil once one has.
	unlisted error
}

func newSecrets(server server, namespaces []string, inputs *inputs, isUsed func(metadata) bool, isNamed func(types.NamespacedName) bool, changed func(bool)) *secrets {
	s := &secrets{
		server: server, inputs: inputs, isUsed: isUsed, isNamed: isNamed, changed: changed,
		entries: map[types.NamespacedName]*entry{}, unlisted: remote.ErrLoading,
		moved: map[types.NamespacedName]bool{}, lost: map[types.NamespacedName]bool{},
	}
	s.mirror = kube.NewMirrors(feedsOf(server, secretsResource, namespaces), s.reduce, func(secret secretInfo) string {
		if secret.meta == nil {
			return "" // It may be none of our business, so no check reads it.
		}
		return secret.meta.ResourceVersion
	})
	s.mirror.Changed = s.sync
	return s
}

// run lists and watches the Secrets' metadata, and fetches the data that is wanted, until ctx ends.
func (s *secrets) run(ctx context.Context) {
	queue := newFetchQueue()
	s.mu.Lock()
	s.queue = queue
	s.mu.Unlock()
	stopFetchers := startFetchers(fetchers, queue, func(name types.NamespacedName) bool { return s.fetch(ctx, name) != nil })
	defer stopFetchers()
	log := logr.FromContextOrDiscard(ctx).WithValues("resource", secretsResource.Resource)
	s.mirror.Listed = func(namespace string) {
		s.checkListForRestore(ctx, namespace)
		s.prefetch(ctx, namespace)
	}
	s.mirror.Follow(logr.NewContext(ctx, log), func(err error) {
		switch {
		case err == nil:
			s.listFailing.Store(false)
		case !errors.Is(err, kube.ErrWatchFailed):
			s.listFailed(log, err)
		}
	})
}

// listFailed reports the failure of a list. Before the first list has succeeded,
// the Hub gets the error. After that, it is logged once for each outage.
func (s *secrets) listFailed(log logr.Logger, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlisted != nil {
		s.unlisted = fmt.Errorf("list the hub's Secrets: %w", err)
		s.changed(false)
	} else if !s.listFailing.Swap(true) {
		log.Error(err, "Cannot list the hub's Secrets, so changes go unseen; retrying")
	}
}

// reduce keeps what is needed of a Secret's metadata. Of the managedFields, that is only the time of the last edit.
func (s *secrets) reduce(secret metadata) (secretInfo, bool) {
	if source.IsMoving(secret) {
		s.noteMove(nameOf(secret))
	}
	candidate := source.NewCandidate(secret, s.isUsed(secret))
	if candidate.IsCopy || (!source.IsSource(secret) && !candidate.IsCredential) {
		return secretInfo{candidate: candidate}, true
	}
	edited := metav1.NewTime(source.LastEdit(secret))
	strip(&secret.ObjectMeta)
	secret.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &edited}}
	return secretInfo{meta: secret, candidate: candidate}, true
}

// candidate returns what its metadata says about a Secret as an input.
func (s *secrets) candidate(name types.NamespacedName) source.Candidate {
	secret, _ := s.mirror.Get(name)
	secret.candidate.IsCredential = secret.candidate.IsCredential || s.isNamed(name)
	return secret.candidate
}

// noteMove records that clusterctl is moving a source to another hub. It must run before the entry is removed, or a snapshot could show the
// source as deleted. clusterctl wipes our annotations first, so during the first list any Secret that is being moved counts as a source.
func (s *secrets) noteMove(name types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[name]; s.unlisted != nil || (e != nil && e.isSource) {
		s.moved[name] = true
	}
}

// sync updates one entry from the mirror, or for a key with no name all of those in its namespace, which is empty for all.
func (s *secrets) sync(name types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore != nil {
		return
	}
	if name.Name != "" {
		secret, _ := s.mirror.Get(name)
		s.update(name, s.metaOf(name, secret), true)
		s.inputs.update(name)
		return
	}
	all := s.mirror.Items(name.Namespace)
	for name := range s.entriesIn(name.Namespace) {
		if _, exists := all[name]; !exists {
			s.update(name, nil, false)
		}
	}
	for name, secret := range all {
		s.update(name, s.metaOf(name, secret), false)
	}
	s.inputs.updateAll()
	s.unlisted = nil
	s.changed(true)
}

// entriesIn returns the entries of one namespace, or all if that is empty. The caller holds mu.
func (s *secrets) entriesIn(namespace string) map[types.NamespacedName]*entry {
	entries := maps.Clone(s.entries)
	maps.DeleteFunc(entries, func(name types.NamespacedName, _ *entry) bool { return namespace != "" && name.Namespace != namespace })
	return entries
}

// update takes in a Secret's new metadata, which is nil if the Secret has gone or no longer concerns us. watched is set
// if a watch event has brought the change, so that no version in between can have been missed. The caller holds mu.
func (s *secrets) update(name types.NamespacedName, meta metadata, watched bool) {
	e := s.entries[name]
	if e != nil && e.isSource && (meta == nil || !source.IsSource(meta)) {
		lazymap.Put(&s.departed, name, source.NewDeparture(e.meta, watched))
	}
	if meta == nil {
		if e != nil {
			delete(s.entries, name)
			s.changed(e.isUsed)
		}
		return
	}
	isUsed := s.isUsed(meta) || s.isNamed(name)
	if e == nil {
		e = &entry{}
		s.entries[name] = e
	} else if e.meta.ResourceVersion == meta.ResourceVersion {
		e.isUsed = isUsed // Without an edit, only a refresh changes this, so no further snapshot is needed.
		return
	}
	wasSource, wasUsed := e.isSource, e.isUsed
	e.meta, e.seen = meta, time.Now()
	e.isSource, e.isUsed = source.IsSource(meta), isUsed
	if !e.isSource {
		e.source, e.placeholder = nil, nil
	} else if !source.IsMoving(meta) {
		delete(s.moved, name)
	}
	if e.isSource {
		delete(s.lost, name)
	}
	e.wanted = e.wanted || e.isSource
	fetch := e.wanted && !e.upToDate()
	if fetch {
		s.queue.Add(name)
	}
	// A fetch asks for a new snapshot when it ends. A Secret that has begun or ceased to be a source or a credential must not wait for that.
	if !fetch || e.isSource != wasSource || e.isUsed != wasUsed {
		s.changed(e.isUsed || wasUsed)
	}
}

// strip drops the managedFields, which are large, and kubectl's last-applied annotation, which repeats the data.
func strip(meta *metav1.ObjectMeta) {
	meta.ManagedFields = nil
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
}

func nameOf(secret metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: secret.GetNamespace(), Name: secret.GetName()}
}
