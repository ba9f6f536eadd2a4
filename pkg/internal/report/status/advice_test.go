package status_test

import (
	"strings"
	"testing"

	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/report/status"
)

func TestTheAdviceOnForbiddenCopiesNamesOnlyWhatIsLacking(t *testing.T) {
	phrases := map[model.Lack]string{model.LackOfGrant: "grant", model.LackOfInput: "an input", model.LackOfNamespace: "key namespaces"}
	for _, lack := range []model.Lack{model.LackOfGrant, model.LackOfInput, model.LackOfNamespace, "", "of a later release"} {
		advice := status.AdviceOn(model.CauseForbidden, []model.Lack{lack}, "a/b")
		for other, phrase := range phrases {
			if strings.Contains(advice, phrase) != (other == lack) || !strings.HasSuffix(advice, "--source a/b --yes") {
				t.Errorf("for %q, and the phrase %q, the advice is %q", lack, phrase, advice)
			}
		}
	}
}

func TestAdviceNamesTheSourceIfThereIsJustOne(t *testing.T) {
	for sources, want := range map[string]string{
		"team/git": "team/git", "team/git,team/git": "team/git",
		"team/git,team/ca": "NS/NAME", "": "NS/NAME", "team/git;date": "NS/NAME", "--yes/git": "NS/NAME",
	} {
		if advice := status.Advice(model.CauseOnDeleteKeep, strings.Split(sources, ",")...); !strings.HasSuffix(advice, "--source "+want+" --yes") {
			t.Errorf("for %q: %s", sources, advice)
		}
	}
}

func TestAdviceOnAPendingRemovalAllowsForAPause(t *testing.T) {
	if advice := status.Advice(model.CauseUnwanted); !strings.Contains(advice, "resume --cluster") {
		t.Errorf("prune skips a paused cluster, but the advice is: %s", advice)
	}
}
