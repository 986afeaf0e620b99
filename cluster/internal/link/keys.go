package link

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
)

// These fix the keys that a secret gives, so nodes of different versions need the same values.
const (
	stretchSalt   = "tally cluster secret"
	stretchRounds = 100_000
	keyBytes      = 32
)

var errOtherSecret = errors.New("the other node has a different --cluster-secret")

// Keys protect the traffic between nodes. The zero value protects nothing.
type Keys struct {
	Gossip []byte
	tls    *tls.Config
}

// DeriveKeys turns the cluster secret into the same keys on every node.
func DeriveKeys(secret string) (Keys, error) {
	if secret == "" {
		return Keys{}, nil
	}
	stretched, err := pbkdf2.Key(sha256.New, secret, []byte(stretchSalt), stretchRounds, keyBytes)
	if err != nil {
		return Keys{}, err
	}
	both, err := hkdf.Expand(sha256.New, stretched, "peer link and gossip", 2*keyBytes)
	if err != nil {
		return Keys{}, err
	}
	config, err := mutualTLS(ed25519.NewKeyFromSeed(both[:keyBytes]))
	return Keys{Gossip: both[keyBytes:], tls: config}, err
}

// mutualTLS accepts a peer only if it holds the same key, so there are no names or dates to check.
func mutualTLS(key ed25519.PrivateKey) (*tls.Config, error) {
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(nil, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errOtherSecret
			}
			return nil
		},
	}, nil
}
