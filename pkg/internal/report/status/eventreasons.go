package status

// The reasons of events that are no api.Reason. Their comments become docs/reference/reasons.md.
const (
	// eventRotated means that every target has the new data. One unreachable cluster delays it.
	//   - Type: Normal
	//   - Object: the source
	eventRotated = "Rotated"

	// eventRepaired means that somebody had changed or deleted a copy, and it has been put back. That cluster's audit log says who.
	//   - Type: Warning
	//   - Object: the source
	eventRepaired = "Repaired"

	// eventInvalidCertificate means that `tls.crt` has no certificate that can be read. It is delivered all the same.
	//   - Type: Warning
	//   - Object: the source
	eventInvalidCertificate = "InvalidCertificate"

	// eventAtRisk means that Flux or Sealed Secrets is going to remove annotations of the source, and its copies may then be deleted. Write them where that
	// tool gets them from.
	//   - Type: Warning
	//   - Object: the source
	eventAtRisk = "AnnotationsAtRisk"

	// eventHeld means that copies are held. The message has the cause and its advice.
	//   - Type: Warning
	//   - Object: the registration, and for `NoTargets` and `TargetNotFound` the source too
	eventHeld = "CopiesHeld"

	// eventKept means that copies are kept, as their source asked.
	//   - Type: Normal
	//   - Object: the registration
	eventKept = "CopiesKept"
)
