package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

// readInput reads an input from the server, and decides whether it may be used. It reads the Namespace after the Secret,
// so that a value from after a withdrawal of consent is never used, however far the watch on Namespaces is behind.
func (h *Hub) readInput(ctx context.Context, name types.NamespacedName, namespace func() (source.Consent, error)) source.Input {
	secret, err := h.getInput(ctx, name)
	if apierrors.IsNotFound(err) {
		secret = nil
	} else if err != nil {
		return unreadable(name, err)
	}
	return h.judgeInput(name, secret, namespace)
}

// getInput returns the Secret that an input's name stands for, or the ConfigMap in the form of one.
func (h *Hub) getInput(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	kind, object := model.ObjectAt(name)
	if kind == source.Secret {
		return h.server.getSecret(ctx, name)
	}
	configMap, err := h.server.getConfigMap(ctx, object)
	if err != nil {
		return nil, err
	}
	return source.AsSecret(configMap), nil
}

// judgeInput decides whether a Secret may be used as an input, and returns its data if so. The Secret is
// nil if it does not exist. The Namespace is asked for its consent only if the Secret itself gives none.
func (h *Hub) judgeInput(name types.NamespacedName, secret *corev1.Secret, namespace func() (source.Consent, error)) source.Input {
	var candidate source.Candidate
	var whyUnknown string
	if secret != nil {
		candidate = source.NewCandidate(secret, false)
		if source.KindOf(name.Name) != source.ConfigMap {
			candidate.IsCredential, whyUnknown = h.isCredential(secret)
		}
	}
	var consent source.Consent
	if !candidate.Consents {
		var err error
		consent, err = namespace()
		if err != nil {
			return unreadable(name, err)
		}
	}
	if decided, mayRead := candidate.Judge(name.Name, consent); !mayRead {
		return decided
	}
	if whyUnknown != "" {
		return source.Input{State: source.InputUnreadable, Why: whyUnknown}
	}
	return source.ReadInput(secret)
}

// readConsent reads from the server which of its Secrets a Namespace lets sources use as inputs.
func (h *Hub) readConsent(ctx context.Context, namespace string) (source.Consent, error) {
	live, err := h.server.getMetadata(ctx, namespacesResource, types.NamespacedName{Name: namespace})
	switch {
	case apierrors.IsNotFound(err):
		return source.Consent{}, nil
	case err != nil:
		return source.Consent{}, err
	}
	return source.NewConsent(live), nil
}

// unreadable returns the state of an input whose read has failed. It quotes
// no message of the server's, which would differ from one try to the next.
func unreadable(name types.NamespacedName, err error) source.Input {
	why, kind := "it does not answer", "Secrets"
	if source.KindOf(name.Name) == source.ConfigMap {
		kind = "ConfigMaps"
	}
	if refusal, answered := errors.AsType[*apierrors.StatusError](err); answered {
		why = fmt.Sprintf("it answers %d; check the right to get %s and Namespaces", refusal.Status().Code, kind)
	}
	return source.Input{State: source.InputUnreadable, Why: why}
}

// Drafts are inputs by their names, and the consents of Namespaces, that a command has read from manifests. They take the place of what is on the hub.
// A nil Secret stands for one that is deleted.
type Drafts struct {
	Secrets  map[types.NamespacedName]*corev1.Secret
	Consents map[string]source.Consent
}

// ReadInputs reads inputs for a command, which has no watches, with the rights of its user. If that user may
// not get an input's Namespace, the Namespace is assumed to consent, and its name is returned in assumed.
func (h *Hub) ReadInputs(ctx context.Context, names map[types.NamespacedName]bool, drafts Drafts) (_ map[types.NamespacedName]source.Input, assumed []string) {
	var unknown sync.Map
	consents := map[string]func() (source.Consent, error){}
	for name := range names {
		consents[name.Namespace] = sync.OnceValues(func() (source.Consent, error) {
			if drafted, found := drafts.Consents[name.Namespace]; found {
				return drafted, nil
			}
			consent, err := h.readConsent(ctx, name.Namespace)
			if apierrors.IsForbidden(err) {
				unknown.Store(name.Namespace, true)
				return source.AssumedConsent(), nil
			}
			return consent, err
		})
	}
	var reads errgroup.Group
	reads.SetLimit(fetchers)
	for name := range names {
		reads.Go(func() error {
			var input source.Input
			if drafted, found := drafts.Secrets[name]; found && drafted == nil {
				input = h.judgeInput(name, nil, consents[name.Namespace])
			} else if found {
				stored := *drafted
				stored.ResourceVersion = "draft"
				input = h.judgeInput(name, &stored, consents[name.Namespace])
			} else {
				input = h.readInput(ctx, name, consents[name.Namespace])
			}
			h.inputs.mu.Lock()
			defer h.inputs.mu.Unlock()
			h.inputs.set(name, input, h.inputs.changed)
			return nil
		})
	}
	_ = reads.Wait() // Each input carries its own failure.
	all, _ := h.inputs.snapshot()
	return all, slices.DeleteFunc(slices.Sorted(maps.Keys(consents)), func(namespace string) bool {
		_, isUnknown := unknown.Load(namespace)
		return !isUnknown
	})
}
