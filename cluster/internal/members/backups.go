package members

// Backups is what a node says about automatic backups. Its times are the cluster's.
type Backups struct {
	Last Backup `json:"last,omitzero"` // the last good one that it knows of

	EveryMs  int64  `json:"every_ms,omitzero"`  // 0 if it has no store
	Ready    bool   `json:"ready,omitzero"`     // it has a store, and is not resting after a failure
	Busy     bool   `json:"busy,omitzero"`      // it is taking one
	FailedMs int64  `json:"failed_ms,omitzero"` // when it last failed; 0 if it has succeeded since
	Problem  string `json:"problem,omitzero"`   // why
}

// Backup is an fsm.Backup as peers pass it on.
type Backup struct {
	TimeMs int64  `json:"time_ms"`
	Node   string `json:"node"`
	Place  string `json:"place"`
}
