package peers

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"syscall"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
)

func (p *Peers) probeLoop(ctx context.Context, addr string, at *probe) {
	defer p.Link.EndProbes(addr)
	var member *members.Peer // the one last heard here, until its connections are cut
	timing.Every(ctx, p.Timing.Probe, func() {
		self := p.Self()
		answer, err := p.ask(ctx, self, addr)
		p.mu.Lock()
		before := at.answer
		at.tried, at.answer = true, answer
		p.mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case answer != nil && self.SameCluster(answer.Report):
			member = answer
			p.noteAnswer(answer)
		case answer != nil && before == nil && self.Foreign(answer.Report):
			p.Logger.Warn("ignoring a node of another cluster", "name", answer.Name, "addr", addr, "cluster", answer.ClusterID, "cluster_name", answer.ClusterName)
		case member != nil:
			if before == member {
				p.Logger.Warn("member is unreachable", "member", member.Name, "addr", addr)
			}
			if p.noteSilence(member, err) {
				p.Link.Drop(member.NodeID)
				member = nil
			}
		}
	})
}

func (p *Peers) ask(ctx context.Context, self members.Report, addr string) (*members.Peer, error) {
	ctx, cancel := context.WithTimeout(ctx, p.Timing.ProbeTimeout)
	defer cancel()
	asking, _ := json.Marshal(question{NodeID: self.NodeID, PeerAddr: self.PeerAddr})
	sent := time.Now()
	payload, err := p.Link.Probe(ctx, addr, asking)
	answer := &members.Peer{Addr: addr, At: sent.Add(time.Since(sent) / 2)}
	// An answer that was read late, as after this process was frozen, tells the wrong time.
	if err != nil || time.Since(sent) > p.Timing.ProbeTimeout || json.Unmarshal(payload, &answer.Report) != nil || answer.ProcessID == self.ProcessID {
		return nil, err
	}
	return answer, nil
}

func (p *Peers) noteAnswer(member *members.Peer) {
	if member.Running {
		p.Link.Locate(member.NodeID, member.Addr)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.heard[member.NodeID]; last.Refusing || time.Since(last.At) > p.Timing.ProbeTimeout+p.Timing.Probe {
		p.Logger.Info("member is reachable", "member", member.Name, "addr", member.Addr)
	}
	if len(p.heard) >= maxRemembered {
		maps.DeleteFunc(p.heard, func(_ string, last Contact) bool { return time.Since(last.At) > p.Timing.AbandonedWatches })
	}
	p.heard[member.NodeID] = Contact{At: member.At, Level: member.Level}
}

// noteSilence reports whether the member has been silent for so long that its connections must be dead.
func (p *Peers) noteSilence(member *members.Peer, cause error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.heard[member.NodeID]
	if last.At.Equal(member.At) { // else it has since answered elsewhere
		last.Refusing = errors.Is(cause, syscall.ECONNREFUSED)
		p.heard[member.NodeID] = last
	}
	return time.Since(last.At) > p.Timing.Lease
}
