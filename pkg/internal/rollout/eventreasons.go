package rollout

// The reasons of events, besides those of a failed version. Their comments become docs/reference/reasons.md.
const (
	// eventStored means that the source's first version is stored, or one that follows the versions of a source whose copies it takes over.
	//   - Type: Normal
	eventStored = "VersionStored"

	// eventWaveBegun means that a version goes to a wave, or to some of its clusters ahead of the rest. It is also recorded when an edit of the waves starts
	// them again.
	//   - Type: Normal
	eventWaveBegun = "WaveStarted"

	// eventWaveEmpty means that a wave selects no cluster, or a version goes on without some clusters.
	//   - Type: Warning
	eventWaveEmpty = "WaveSkipped"

	// eventAwaiting means that the next wave waits for `secret-courier promote`.
	//   - Type: Normal
	eventAwaiting = "AwaitingPromotion"

	// eventPromoted means that a command has moved a version on, or has it tried again.
	//   - Type: Normal
	eventPromoted = "Promoted"

	// eventComplete means that a version has become the stable one, or has been tried again on the clusters that lacked it.
	//   - Type: Normal
	eventComplete = "RolloutComplete"

	// eventRevoked means that `revoke-old` has destroyed every earlier version.
	//   - Type: Normal
	eventRevoked = "OldVersionsDestroyed"

	// eventIgnored means that a command's request does not apply to the rollout as it now stands. The message says why.
	//   - Type: Warning
	eventIgnored = "RequestIgnored"
)
