package members

// A Repair is how a node came to be: another found damage in the same data directory, and gave way to it.
type Repair struct {
	TimeMs int64  `json:"time_ms"` // the cluster's
	OldID  string `json:"old_id"`
	Cause  string `json:"cause"`
}
