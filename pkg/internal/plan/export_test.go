package plan

// Whole is For without its shortcut. It also reports whether For takes that.
func Whole(input Input) (whole Plan, shortcut bool) {
	_, shortcut = planChanges(input)
	return planSources(input, input.World.Reaching(input.Cluster.ID)), shortcut
}
