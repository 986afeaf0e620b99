package members

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// A Transfer is a snapshot on its way to a member.
type Transfer struct {
	To        string `json:"to"` // an ID
	SentBytes int64  `json:"sent_bytes"`
	Bytes     int64  `json:"bytes"`
}

// Progress is for people.
func (t Transfer) Progress() string {
	return fmt.Sprintf("%s of %s", humanize.IBytes(uint64(t.SentBytes)), humanize.IBytes(uint64(t.Bytes)))
}

// TransferTo finds the snapshot that a member is being sent.
func (v View) TransferTo(id string) (Transfer, bool) {
	senders := []Report{v.Self}
	for _, peer := range v.Peers {
		senders = append(senders, peer.Report) // a node that joins has no member table yet
	}
	for _, sender := range senders {
		for _, transfer := range sender.Transfers {
			if transfer.To == id {
				return transfer, true
			}
		}
	}
	return Transfer{}, false
}
