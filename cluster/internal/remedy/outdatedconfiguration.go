package remedy

import (
	"slices"

	"github.com/hashicorp/raft"
)

// outdatedConfiguration lets a node vote for a candidate that its own configuration lacks. Raft would refuse, although the
// candidate's log may hold the newer one, and a majority could then never elect (the Raft thesis, section 4.1).
// A removed node still disturbs nobody: it gets no pre-vote while there is a leader, or with its shorter log.
func (s *shared) outdatedConfiguration(rpc raft.RPC, next handler) {
	// Raft looks the ID up in the configuration, and records the vote by the address.
	switch request := rpc.Command.(type) {
	case *raft.RequestVoteRequest:
		request.ID = s.asVoter(request.ID)
	case *raft.RequestPreVoteRequest:
		request.ID = s.asVoter(request.ID)
	}
	next(rpc)
}

func (s *shared) asVoter(candidate []byte) []byte {
	voters := s.voters()
	if len(voters) == 0 || slices.Contains(voters, string(candidate)) {
		return candidate
	}
	s.note("vote-outside-configuration")
	return []byte(voters[0])
}
