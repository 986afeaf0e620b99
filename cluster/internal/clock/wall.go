package clock

import "time"

// WallMs reads this machine's own clock, which may be wrong and may jump.
func WallMs() int64 { return time.Now().UnixMilli() }
