package planted

func bugs() []Bug { return nil }
