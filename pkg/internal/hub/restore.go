package hub

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/internal/kube"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// Restore says that the hub has been restored from a backup, and has what a new Hub needs to know. After a
// restore, one resourceVersion can stand for two states of an object, so whatever was cached by it is worthless.
// Run ends, and its caller starts again with a new Hub, and with a new instance of all that depends on it.
type Restore struct {
	// sources are those that existed before the restore, or were lost already. The new Hub counts those that it does not find as lost.
	sources []types.NamespacedName
	moved   []types.NamespacedName
	// position is the resourceVersion that the watch had reached before the restore. It is empty
	// if a new list has shown the restore, as when the API server has been restarted or replaced.
	position   string
	staleLists bool
}

// Resume tells a new Hub, before Run, what the previous one knew when it found the restore.
func (h *Hub) Resume(restore *Restore) {
	h.RememberMoved(restore.moved)
	h.RememberLost(restore.sources)
	h.secrets.staleLists.Store(restore.staleLists)
	if restore.position != "" {
		for _, mirror := range h.secrets.mirror.Parts() {
			mirror.DistrustWatches(restore.position)
		}
	}
}

// RememberLost tells the Hub, before Run or Load, of sources that an earlier run found missing after a restore.
func (h *Hub) RememberLost(lost []types.NamespacedName) {
	h.secrets.mu.Lock()
	defer h.secrets.mu.Unlock()
	for _, name := range lost {
		h.secrets.lost[name] = true
	}
}

// SetRestoreCheck supplies, before Run, a second way to find a restore from a backup: a function that reports whether
// some other object on the hub has gone back to an older version. The Secrets alone do not show every restore.
func (h *Hub) SetRestoreCheck(wentBack func(context.Context) (bool, error)) {
	h.secrets.restoreCheck = wentBack
}

// wentBack records that the hub has been restored from a backup. The entries then stay as they are, and Run ends.
func (s *secrets) wentBack(position string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore != nil {
		return
	}
	s.restore = &Restore{
		sources: slices.Collect(maps.Keys(s.lost)), moved: slices.Collect(maps.Keys(s.moved)),
		position: position, staleLists: s.staleLists.Load(),
	}
	for name, e := range s.entries {
		if e.isSource {
			s.restore.sources = append(s.restore.sources, name)
		}
	}
	s.changed(false)
}

// restored returns nil unless the hub has been found to be restored from a backup.
func (s *secrets) restored() *Restore {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.restore
}

// check compares the mirror with the hub at intervals. That finds a restore under a watch that stays open, and a stalled watch.
func (s *secrets) check(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	for kube.Sleep(ctx, probeInterval) {
		position := s.position()
		err := s.checkMirrors(ctx)
		if err == nil {
			s.staleLists.Store(false)
			err = s.checkHistory(ctx)
		}
		switch {
		case errors.Is(err, kube.ErrWentBack):
			s.wentBack(position)
		case errors.Is(err, kube.ErrStaleLists) && !s.staleLists.Swap(true):
			log.Error(err, "The hub's etcd seems to have been restored under a running API server; restart its API servers. "+
				"Until then changes go unseen, and no copy is deleted")
			s.wentBack(position)
		case errors.Is(err, kube.ErrWatchBehind):
			log.Info("The watch on the hub's Secrets has missed a change, so they are listed again; if this recurs, check any proxy in front of the hub")
			s.server.Disconnect()
		}
	}
}

// checkMirrors returns the first fault that a check of each mirror finds. A namespace that has become forbidden keeps no other from being checked.
func (s *secrets) checkMirrors(ctx context.Context) (refusal error) {
	for _, mirror := range s.mirror.Parts() {
		if err := mirror.Check(ctx, s.server.secretsMetadata()); apierrors.IsForbidden(err) {
			refusal = err
		} else if err != nil {
			return err
		}
	}
	return refusal
}

// furthest returns the mirror that has got to the highest resourceVersion, with the namespace of its feed.
func (s *secrets) furthest() (namespace string, furthest *kube.Mirror[metadata, secretInfo]) {
	for in, mirror := range s.mirror.Parts() {
		if furthest == nil || furthest.Position() == "" || kube.Older(furthest.Position(), mirror.Position()) {
			namespace, furthest = in, mirror
		}
	}
	return namespace, furthest
}

func (s *secrets) position() string {
	_, mirror := s.furthest()
	return mirror.Position()
}

// checkHistory returns kube.ErrWentBack if the hub's resourceVersion is behind the mirror's, or restoreCheck reports a restore.
func (s *secrets) checkHistory(ctx context.Context) error {
	namespace, mirror := s.furthest()
	if err := mirror.CheckPosition(ctx, s.server.secretsMetadata(), namespace); err != nil {
		return err
	}
	return s.runRestoreCheck(ctx)
}

// runRestoreCheck returns kube.ErrWentBack if there is a restoreCheck, and it reports a restore.
func (s *secrets) runRestoreCheck(ctx context.Context) error {
	if s.restoreCheck == nil {
		return nil
	}
	wentBack, err := s.restoreCheck(ctx)
	if wentBack {
		return kube.ErrWentBack
	}
	return err
}

// checkListForRestore compares a new list with the entries, before those are updated from it, and
// calls wentBack if it shows a restore. A source that the list lacks was either deleted while
// there was no watch, or made after the backup. Only in the first case may its copies be deleted.
func (s *secrets) checkListForRestore(ctx context.Context, namespace string) {
	mirror := s.mirror.In(namespace)
	before, all := mirror.PositionBeforeList(), mirror.Items()
	wentBack := kube.Older(mirror.Position(), before)
	// changed is the newest entry that the list lacks or has in another version.
	var changed metadata
	s.mu.Lock()
	for name, e := range s.entriesIn(namespace) {
		now := s.metaOf(name, all[name])
		if now != nil && now.ResourceVersion == e.meta.ResourceVersion {
			// The time tells apart two versions that have the same resourceVersion in different histories.
			wentBack = wentBack || now.UID != e.meta.UID || !source.LastEdit(now).Equal(source.LastEdit(e.meta))
			continue
		}
		wentBack = wentBack || (now != nil && kube.Older(now.ResourceVersion, e.meta.ResourceVersion))
		if changed == nil || kube.Older(changed.ResourceVersion, e.meta.ResourceVersion) {
			changed = e.meta
		}
	}
	s.mu.Unlock()

	if wentBack || (changed != nil && (s.staleLists.Load() || s.neverHad(ctx, changed, before))) {
		s.wentBack("")
	}
}

// neverHad reports whether the hub, asked for its state at the resourceVersion position, lacks the version of
// a Secret that we saw then. That proves a restore. It tries again until the hub answers or refuses for good.
func (s *secrets) neverHad(ctx context.Context, secret metadata, position string) bool {
	for failures := 1; ; failures++ {
		version, err := kube.VersionAt(ctx, s.server.secretsMetadata(), nameOf(secret), position)
		if err == nil {
			return version != secret.ResourceVersion
		}
		if isPermanent(err) {
			// Mostly etcd has compacted that resourceVersion away, so only the other check can tell.
			err = s.runRestoreCheck(ctx)
		}
		if errors.Is(err, kube.ErrWentBack) {
			return true
		}
		if err == nil || isPermanent(err) || !kube.Sleep(ctx, min(kube.Backoff(failures), probeInterval)) {
			return false
		}
	}
}

// isPermanent reports whether the server has refused a request in a way that another try would not change.
func isPermanent(err error) bool {
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	return refused && refusal.Status().Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
}
