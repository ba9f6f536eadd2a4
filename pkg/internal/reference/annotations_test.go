package main

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/source"
)

func TestADefaultThatIsSpeltOutChangesNothing(t *testing.T) {
	t.Chdir("../../..")
	parse := func(key, value string) source.Spec {
		annotations := map[string]string{api.AnnotationClusters: "edge01", api.AnnotationRollout: "1", api.AnnotationMountSelector: "app=web", key: value}
		return source.Parse(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "token", Annotations: annotations}}, time.Time{}).Spec
	}
	plain, literal, checked := parse("team", "shop"), regexp.MustCompile("^`([^`]+)`$"), 0
	if len(plain.Clusters) == 0 {
		t.Fatal("the source without options is not valid")
	}
	for _, e := range readEntries(page.New(), contractDirectory, `^Annotation`) {
		if match := literal.FindStringSubmatch(e.item("Default")); match != nil {
			checked++
			if !reflect.DeepEqual(parse(e.value, match[1]), plain) {
				t.Errorf("the comment of %s gives the default %s, but the parser has another", e.value, match[1])
			}
		}
	}
	if checked == 0 {
		t.Error("no comment gives a default")
	}
}

func TestAKeyWithoutADescriptionFailsThePage(t *testing.T) {
	p := page.New()
	requireKeys(p, []entry{{value: api.AnnotationName}}, []string{api.AnnotationName, api.AnnotationKind})
	if _, err := p.Markdown(); err == nil || !strings.HasPrefix(err.Error(), api.AnnotationKind+" has no description") {
		t.Errorf("got %v, want a failure that names only %s", err, api.AnnotationKind)
	}
}
