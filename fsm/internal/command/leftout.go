package command

import "strings"

// leftOut gives the error for each of Redis's commands that Tally lacks on purpose, by its name in lower case.
func leftOut() map[string]failure {
	refusals := map[string]failure{}
	for reason, names := range map[string]string{
		"Tally has no blocking pops; use the form without the B": "blpop brpop blmpop blmove brpoplpush bzpopmin bzpopmax bzmpop",
		"Tally passes no messages between clients":               "publish spublish ssubscribe sunsubscribe pubsub",
		"Tally's only streams are its journals, which are read-only and have no consumer groups": "xadd xdel xdelex xtrim xsetid " +
			"xcfgset xgroup xreadgroup xack xackdel xnack xclaim xautoclaim xpending xinfo",
		"Tally has no geo commands": "geoadd geodist geohash geopos geosearch geosearchstore georadius georadius_ro " +
			"georadiusbymember georadiusbymember_ro",
	} {
		for name := range strings.FieldsSeq(names) {
			refusals[name] = failure("ERR '" + name + "' is not supported: " + reason)
		}
	}
	return refusals
}

// refusalOf gives the error for a command that is left out on purpose, or nothing.
func (r *Rules) refusalOf(args [][]byte) failure {
	if len(args) == 0 || len(args[0]) > maxNameBytes {
		return ""
	}
	name := make([]byte, 0, maxNameBytes)
	for _, letter := range args[0] {
		name = append(name, lower(letter))
	}
	return r.refusals[string(name)]
}
