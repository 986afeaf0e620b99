//go:build linux

package network

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// A Host is a network namespace whose only way out is a TUN device that the test holds.
type Host struct {
	IP string

	namespace *os.File
	device    *os.File
	inside    chan func() // run on a thread that lives in the namespace
	closed    chan struct{}
}

func newHost(ip string) (*Host, error) {
	h := &Host{IP: ip, inside: make(chan func()), closed: make(chan struct{})}
	ready := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked: the thread must end with the goroutine
		err := h.enter()
		ready <- err
		for err == nil {
			select {
			case work := <-h.inside:
				work()
			case <-h.closed:
				return
			}
		}
	}()
	return h, <-ready
}

func (h *Host) enter() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("making a network namespace: %w", err)
	}
	if h.namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil {
		return err
	}
	if h.device, err = openTUN("tun0"); err != nil {
		return fmt.Errorf("making a TUN device: %w", err)
	}
	// Nodes need no secret at loopback addresses, so their requests can be read.
	if err := os.WriteFile("/proc/sys/net/ipv4/conf/tun0/route_localnet", []byte("1"), 0); err != nil {
		return fmt.Errorf("routing loopback addresses: %w", err)
	}
	setup := exec.Command("ip", "-batch", "-")
	setup.Stdin = strings.NewReader("link set lo up\naddr del 127.0.0.1/8 dev lo\naddr add 127.0.0.1/24 dev lo\n" +
		"addr add " + h.IP + "/24 dev tun0 scope global\nlink set tun0 mtu 16000 up\n")
	if out, err := setup.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}

func openTUN(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Prefix returns a command that runs its arguments on the host.
func (h *Host) Prefix() []string {
	return []string{"nsenter", fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), h.namespace.Fd())}
}

// Dial connects from the host, one call at a time. No rule touches a connection to the host's own IP.
func (h *Host) Dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	err = h.do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, addr)
		return err
	})
	return conn, err
}

// Listen opens a port of the host.
func (h *Host) Listen(network, addr string) (listener net.Listener, err error) {
	err = h.do(func() error {
		listener, err = net.Listen(network, addr)
		return err
	})
	return listener, err
}

func (h *Host) do(work func() error) error {
	done := make(chan error, 1)
	select {
	case h.inside <- func() { done <- work() }:
		return <-done
	case <-h.closed:
		return net.ErrClosed
	}
}

func (h *Host) close() {
	close(h.closed)
	h.device.Close()
	h.namespace.Close()
}
