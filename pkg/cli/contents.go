package cli

import (
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/command/words"
)

// printContents shows what a source's status says of the data: the keys that are overridden, and the certificates of its bundles.
func printContents(out screen, st *api.SecretDeliveryStatus) {
	for _, line := range words.Overrides(st.Overrides) {
		out.line("Note: %s", line)
	}
	if st.Bundles == nil {
		return
	}
	out.line("")
	printColumns(out, []column[api.CertificateStatus]{
		{heading: "KEY", role: identity, cell: func(c api.CertificateStatus) cell { return cell{text: c.Key} }},
		{heading: "EXPIRES", cell: func(c api.CertificateStatus) cell { return cell{text: c.NotAfter.UTC().Format(time.DateOnly)} }},
		{heading: "OVERLAPS UNTIL", cell: overlapCell, hidden: st.Bundles.Overlapping == 0},
		{heading: "SUBJECT", role: remark, cell: func(c api.CertificateStatus) cell { return cell{text: c.Subject} }},
	}, st.Bundles.Certificates)
	if rest := st.Bundles.Count - len(st.Bundles.Certificates); rest > 0 {
		out.line("and %s", words.Count(rest, "more certificate", "more certificates"))
	}
}

func overlapCell(c api.CertificateStatus) cell {
	if c.OverlapsUntil == nil {
		return cell{text: "-"}
	}
	return cell{text: c.OverlapsUntil.UTC().Format(time.RFC3339)}
}
