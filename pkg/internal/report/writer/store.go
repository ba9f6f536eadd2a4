package writer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
)

// ErrUnavailable means that the objects cannot be listed, as without their CRD or the rights, or that this is a dry run.
// It needs no retry, since every key is written after the next list.
var ErrUnavailable = fmt.Errorf("the objects cannot be listed, so %w", ErrPostponed)

// Client is the part of a typed client that a Store writes through.
type Client[Object metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (Object, error)
	Create(context.Context, Object, metav1.CreateOptions) (Object, error)
	Update(context.Context, Object, metav1.UpdateOptions) (Object, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// Events are what a Store tells its Writer.
type Events[Key comparable, Object metav1.Object] struct {
	// Found is called once, with the objects of the first list, and before Listed.
	Found func(context.Context, []Object)
	// Listed is called after each list with the keys that have objects, and after each list that fails.
	Listed func(stored []Key, err error)
	// Edited and Deleted are about what others have done. The event of our own write
	// can overtake its answer and look like an edit, which costs a comparison but no write.
	Edited, Deleted func(Key)
}

// StoreOptions describe the objects of one output.
type StoreOptions[Key comparable, Object metav1.Object] struct {
	// Kind names them in the log, and Without says there what users lack while they cannot be listed.
	Kind, Without string
	// Feeds select them, and In returns the client for those in a namespace.
	Feeds kube.Feeds
	In    func(namespace string) Client[Object]
	// KeyOf returns the key that an object belongs to. It returns false for an object that the store is to leave alone.
	KeyOf func(Object) (Key, bool)
	// Content returns all that we write of an object beyond its metadata. Only a digest of that is kept.
	Content func(Object) []byte
	// Turns, if set, bounds the writes that are under way.
	Turns *semaphore.Weighted
	// DryRun makes a store that makes no request.
	DryRun bool
}

// Store watches the objects of one output, and writes those that differ. It is safe for concurrent use on different objects.
type Store[Key comparable, Object metav1.Object] struct {
	options StoreOptions[Key, Object]
	mirror  *kube.Mirrors[Object, stored]

	mu        sync.Mutex
	available bool
	// keys has the key that each object belongs to. Unlike the mirror, it still has that when the object's deletion is announced.
	keys map[model.Key]Key
	// first collects the objects of the first list, and is nil after it.
	first map[model.Key]Object
	// reread has the objects whose last write failed, which are read from the hub before the next. The mirror may be behind, or the write may have succeeded without an answer.
	reread map[model.Key]bool
}

// stored is what is kept of an object. Others may add to its metadata, and a write keeps what they have added.
type stored struct {
	uid                 types.UID
	version             string
	digest              [sha256.Size]byte
	labels, annotations map[string]string
	owners              []metav1.OwnerReference
	finalizers          []string
}

// NewStore returns a store that is unavailable until Follow has listed the objects.
func NewStore[Key comparable, Object metav1.Object](options StoreOptions[Key, Object]) *Store[Key, Object] {
	s := &Store[Key, Object]{options: options, keys: map[model.Key]Key{}, first: map[model.Key]Object{}, reread: map[model.Key]bool{}}
	s.mirror = kube.NewMirrors(options.Feeds, s.track, nil)
	return s
}

func nameOf(object metav1.Object) model.Key {
	return model.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (s *Store[Key, Object]) track(object Object) (stored, bool) {
	key, isOurs := s.options.KeyOf(object)
	if !isOurs {
		return stored{}, false
	}
	s.mu.Lock()
	s.keys[nameOf(object)] = key
	if s.first != nil {
		s.first[nameOf(object)] = object
	}
	s.mu.Unlock()
	return s.reduce(object), true
}

func (s *Store[Key, Object]) reduce(object Object) stored {
	return stored{
		uid: object.GetUID(), version: object.GetResourceVersion(), digest: sha256.Sum256(s.options.Content(object)),
		labels: object.GetLabels(), annotations: object.GetAnnotations(), owners: object.GetOwnerReferences(), finalizers: object.GetFinalizers(),
	}
}

// Follow lists and watches until ctx ends.
func (s *Store[Key, Object]) Follow(ctx context.Context, events Events[Key, Object]) {
	if s.options.DryRun {
		events.Listed(nil, ErrUnavailable)
		return
	}
	s.mirror.Changed = func(name model.Key) { s.announce(name, events) }
	log, logged := logr.FromContextOrDiscard(ctx).WithValues("resource", s.options.Kind), false
	s.mirror.Follow(logr.NewContext(ctx, log), func(err error) {
		switch {
		case errors.Is(err, kube.ErrWatchFailed):
			return // The next list shows whether that matters.
		case err == nil && logged:
			log.Info("Writing " + s.options.Kind + " objects from now on")
		case err == nil || logged:
		case apierrors.IsNotFound(err):
			log.Info("The " + s.options.Kind + " CRD is not installed, so " + s.options.Without + "; apply config/crd to get it")
		case apierrors.IsForbidden(err):
			log.Error(err, "May not list "+s.options.Kind+" objects, so "+s.options.Without+"; grant the rights in config/default")
		default:
			log.Error(err, "Cannot list "+s.options.Kind+" objects, so none is written; retrying")
		}
		logged = err != nil
		s.finishList(ctx, err, events)
	})
}

func (s *Store[Key, Object]) finishList(ctx context.Context, err error, events Events[Key, Object]) {
	s.mu.Lock()
	first := s.first
	if err == nil {
		s.first = nil
	}
	s.mu.Unlock()
	if err == nil && first != nil {
		// Some may be from a list that has failed halfway, and have gone since.
		maps.DeleteFunc(first, func(name model.Key, _ Object) bool { return !s.Has(name) })
		events.Found(ctx, slices.Collect(maps.Values(first)))
	}
	s.mu.Lock()
	s.available = err == nil
	keys := slices.Collect(maps.Values(s.keys))
	s.mu.Unlock()
	events.Listed(keys, err)
}

func (s *Store[Key, Object]) announce(name model.Key, events Events[Key, Object]) {
	exists := s.Has(name)
	s.mu.Lock()
	key, isOurs := s.keys[name]
	if !exists {
		delete(s.keys, name)
	}
	s.mu.Unlock()
	switch {
	case isOurs && exists:
		events.Edited(key)
	case isOurs:
		events.Deleted(key)
	}
}

// Has reports whether an object is known to exist.
func (s *Store[Key, Object]) Has(name model.Key) bool {
	_, exists := s.mirror.Get(name)
	return exists
}

// Put stores an object unless it is stored already. It changes the object's metadata.
func (s *Store[Key, Object]) Put(ctx context.Context, object Object) error {
	return s.change(ctx, nameOf(object), func(client Client[Object], before *stored) error {
		if before != nil {
			inherit(object, before)
			if now := s.reduce(object); now.digest == before.digest && maps.Equal(now.labels, before.labels) &&
				maps.Equal(now.annotations, before.annotations) && equality.Semantic.DeepEqual(now.owners, before.owners) {
				return nil
			}
		}
		var err error
		if before == nil {
			object, err = kube.Call(ctx, client.Create, object, metav1.CreateOptions{})
		} else {
			object, err = kube.Call(ctx, client.Update, object, metav1.UpdateOptions{})
		}
		if err == nil {
			s.mirror.In(object.GetNamespace()).Put(object)
		}
		return err
	})
}

// inherit gives an object the version that it replaces, and the metadata that others have put there.
func inherit(object metav1.Object, before *stored) {
	object.SetResourceVersion(before.version)
	object.SetLabels(labels.Merge(before.labels, object.GetLabels()))
	object.SetAnnotations(labels.Merge(before.annotations, object.GetAnnotations()))
	object.SetFinalizers(before.finalizers)
	if len(object.GetOwnerReferences()) == 0 {
		object.SetOwnerReferences(before.owners)
	}
}

// Remove deletes an object if there is one.
func (s *Store[Key, Object]) Remove(ctx context.Context, name model.Key) error {
	return s.change(ctx, name, func(client Client[Object], before *stored) error {
		if before != nil {
			options := metav1.NewPreconditionDeleteOptions(string(before.uid))
			err := kube.Do(ctx, func(ctx context.Context) error { return client.Delete(ctx, name.Name, *options) })
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
			s.mirror.In(name.Namespace).Forget(name, func(known stored) bool { return known.uid == before.uid })
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.keys, name)
		return nil
	})
}

// change calls write with the object as it is on the hub, or with nil if there is none.
// After a failure it asks the hub for that. Otherwise an object that changed and changed back could look already stored.
func (s *Store[Key, Object]) change(ctx context.Context, name model.Key, write func(Client[Object], *stored) error) error {
	s.mu.Lock()
	available, reread := s.available, s.reread[name]
	s.mu.Unlock()
	if !available {
		return ErrUnavailable
	}
	if turns := s.options.Turns; turns != nil {
		if err := turns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer turns.Release(1)
	}
	client := s.options.In(name.Namespace)
	before, exists := s.mirror.Get(name)
	if reread {
		object, err := kube.Call(ctx, client.Get, name.Name, metav1.GetOptions{})
		switch {
		case err == nil:
			before, exists = s.reduce(object), true
			s.mirror.In(object.GetNamespace()).Put(object)
		case apierrors.IsNotFound(err):
			exists = false
			gone := before.uid
			s.mirror.In(name.Namespace).Forget(name, func(known stored) bool { return known.uid == gone })
		default:
			return err
		}
	}
	var err error
	if exists {
		err = write(client, &before)
	} else {
		err = write(client, nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.reread, name); err != nil {
		s.reread[name] = true
	}
	return err
}
