package cli

// These are the commands' long descriptions, for --help and for docs/reference/commands.md. A paragraph is one line, since the help is wrapped to the terminal.

const rootHelp = `Deliver annotated Secrets from a management cluster, the hub, to other clusters.

Commands find the hub as kubectl does, and take NAMESPACE/NAME in place of NAME -n NAMESPACE. They exit with 0 for success, 1 for failure and 2 for wrong usage. ` +
	`On a terminal, output is coloured unless NO_COLOR is set, and tables are fitted to its width. Output to a pipe or a file is never shortened.

You need not repeat the controller's flags, which commands read from its ConfigMap. The exception is what credentials may do: ` +
	`plan, prune, revoke-old, status --readers, wait --target and wait --for=safe-to-revoke connect to the clusters from your machine, with the registered credentials, ` +
	`so they take their own --allow-insecure-tls, --allow-kubeconfig-exec, --exec-namespaces and --exec-commands.`

const statusHelp = `Show where sources have been delivered, and why targets wait.

- With no name, it lists every source, and then the leftovers of every cluster. Up to 6 clusters get a column each.
- With a name, it lists up to 20 of that source's targets that are not ready, why, and what they have.
- With --all-targets, it lists every target and leftover of the source, even after you have deleted it.
- With --readers, it lists the Pods that read the source's copies, and exits with 0 whatever they hold.
- With --cluster, it lists every target and leftover there, from sources in any namespace. A bare name is looked up in the namespace of -n, and then everywhere.

Only the first two forms take --watch.`

const clustersHelp = `List every known cluster, even one that gets no Secrets, with the problems first. ` +
	`--selector matches the same labels as a source's cluster-selector, so use it to try one.`

const planHelp = `Show what the controller would create, update, adopt, delete, wire and evict, and what would have to wait. ` +
	`With -f, it does so as if you had applied those files, and exits with 1 if a source in them is Invalid.

CHANGES names keys, never values: + is added, ~ changed and - removed. The plan is the end result, as if delays such as --prune-delay had passed. ` +
	`For a source with a rollout, it lists the clusters of each wave, and plans only the wave that is under way or would begin.

It writes nothing, so it cannot foresee that RBAC or a webhook will refuse a write.`

const waitHelp = `Wait until the present content of each source has reached every target. Use this rather than kubectl wait, which can succeed on the status of an earlier version. ` +
	`After a time-out, it lists what is missing.

- By default, every target must have the content and its wiring. It fails at once if the source is missing or Invalid, or its rollout has failed. ` +
	`It does not succeed while it can see that no controller runs, or that a shard does not report.
- With --target, it reads that one copy from the cluster, and does not check default-pull-secret. ` +
	`Use it straight after you make a namespace or rebuild a cluster, since the default form connects to no cluster.
- With --for=safe-to-revoke, no copy or known reader may have an earlier value. It also fails at once if no copy has changed lately.
- With --for=removed, the hub must remember that the source has gone, and no cluster may be known or presumed to have a copy. ` +
	`It fails at once if a copy is kept, the hub never had the source or has moved it away, or you may not see every cluster. ` +
	`On a cluster that is not watched, a copy that somebody else has deleted can count for one more --list-interval.`

const pauseHelp = `Leave the copies of a source, or all those on a cluster, as they are. It returns once the controller has reported the change. ` +
	`If none is running, or you may not read its reports, it makes the change and warns you.

It sets the annotation paused under a field manager of its own, so Flux leaves that alone. With --cluster, it annotates each of the cluster's registrations, ` +
	`so the pause outlasts any one of them. It skips one that is also a source, unless there is no other.`

const resumeHelp = `Deliver a paused source, or to a paused cluster, again. It removes the annotation paused whoever has set it, and warns you if a manifest would bring that back.

It exits with 1 if Cluster API or another manager has paused the cluster too. ` +
	`It refuses if paused is the source's last annotation of ours, since resuming would then delete its copies.`

const promoteHelp = `Let a rollout's wave pass, or try a failed version again. It returns once the controller has answered; to wait for the clusters too, run wait.

It also works for a source with no rollout, if its copies are held after a restore or a move of the hub, or for a new optional input. ` +
	`They then get what the hub has.`

const rollbackHelp = `Return every cluster to the stable version, or to the one before if the rollout is complete. It returns once the controller has answered. ` +
	`The source is then RolledBack, so wait fails at once until you correct the value.`

const revokeOldHelp = `Give every cluster the source's present value at once, with no waves, and destroy each earlier value that the hub stores, so that no rollback can return to it. ` +
	`Then wait as wait --for=safe-to-revoke does. It does not revoke anything at the credential's issuer.

Without --yes, it shows what has an earlier value, and exits with 2. You can run it again after a time-out.`

const registerHelp = `Add a cluster. Your own access to it is used once, to make a ServiceAccount there. Only that account's token is stored on the hub, in the Secret NAME-access. ` +
	`--kubeconfig and --context choose the hub.

Run it again to renew the token. The rights, the token's lifetime and the account's namespace then stay as they were, unless a flag names them.`

const drainHelp = `Remove all copies and their wiring from a cluster, and wait until they have gone.

Without --yes, it shows what would go, and exits with 2. After a time-out it exits with 1, and the controller carries on. ` +
	`On a paused cluster it changes nothing and exits with 1, so run resume --cluster first.`

const unregisterHelp = `Drain a cluster, and remove the account and the Secret that register made. Nothing else is deleted: any other object that registers the cluster stays, drained. ` +
	`Your own access to the cluster deletes the account. If a step fails, run it again.

Without --yes, it says what it would do, and exits with 2. It exits with 1 for a name that it does not find, also if an earlier run has removed that.

With --forget, it deletes the hub's record of a Deregistered cluster, and prints the copies that it may still have. No command counts those afterwards. ` +
	`If the name has passed to another cluster, it forgets the former one.`

const runHelp = `Run the controller. Its log line Starting has the limits that it has chosen for --max-watched-clusters and --client-cache-size.

Outside a Pod and without --controller-namespace, it stands by for the installed controller, and takes over whenever that stops. So it exits with 1 unless it has the same ` +
	`--trusted-namespaces, --single-tenant, --argocd-projects, --cluster-kinds, --cluster-kinds-file, --prune, --prune-delay and --prune-breaker. With --dry-run it may have any flags.

Keep the controller's namespace the same, since it knows its copies by that. Both installs serve the probes on :8081, and metrics by HTTPS on :8443. ` +
	`The probes depend on no cluster, and a standby is ready too.`

const pruneHelp = `List the leftovers that the controller will not delete by itself. With --yes, delete those that the breaker or --prune=false holds. ` +
	`With --source too, delete every leftover of that source, whatever keeps or holds it. A copy that its source still asks for is never deleted, unless it is held as HubRestored.

Exit code 0 means that it has looked everywhere. With 1 it has still listed or deleted what it found. It exits with 1 if:

- a cluster is unreachable, paused, not ready or Deregistered, unless it is a new Cluster that has no control plane yet;
- only some of a cluster's namespaces could be listed, unless those are all that its registration lists, and the controller has seen no leftover in another;
- a kind of cluster cannot be listed, and --cluster is not given;
- a copy could not be deleted, or --source with --yes leaves one;
- --source names no source, and no copy of it was found.

Where the credentials may not list all Secrets, prune and plan try the namespaces in which copies are likely, and say which they saw.`
