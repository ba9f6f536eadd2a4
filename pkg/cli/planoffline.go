package cli

import (
	"fmt"

	"github.com/secret-courier/secret-courier/pkg/internal/command/manifest"
	"github.com/secret-courier/secret-courier/pkg/internal/command/preview"
)

// offlineOutput is the output of plan --offline.
type offlineOutput struct {
	verdict
	// Manifests are the objects in your files.
	Manifests []manifest.Checked `json:"manifests"`
	*preview.Remarks
}

func (o *offlineOutput) print(out screen) {
	if len(o.Manifests) == 0 {
		return
	}
	var rows [][]cell
	for _, c := range o.Manifests {
		result := cell{string(c.Result), map[manifest.Result]colour{manifest.Valid: green, manifest.Invalid: red, manifest.NotChecked: yellow}[c.Result]}
		rows = append(rows, append([]cell{result}, cells(c.Subject, c.Kind, c.Message)...))
	}
	out.table([]heading{{"RESULT", fact}, {"NAME", identity}, {"FROM", useful}, {"MESSAGE", remark}}, rows)
	rest := ""
	if n := manifest.Count(o.Manifests, manifest.NotChecked); n > 0 {
		rest = fmt.Sprintf(", %d not checked", n)
	}
	out.line("")
	out.line("%d valid, %d invalid%s. No hub was asked, so clusters, grants and conflicts were not checked.",
		manifest.Count(o.Manifests, manifest.Valid), manifest.Count(o.Manifests, manifest.Invalid), rest)
}
