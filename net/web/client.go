package web

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"kedge/net/meter"
	"kedge/store/disk"
)

// maxReplyBytes has room for a report of the most partitions that a broker can have.
const maxReplyBytes = 256 << 20

// Client is the other end of Admin.
type Client struct {
	socket string
	http   http.Client
}

// NewClient connects anew for each call.
func NewClient(socket string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return &Client{socket, http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
}

// Disks asks for a report.
func (c *Client) Disks(ctx context.Context) (Report, error) { return ask[Report](ctx, c, "/disks") }

// Clients asks who is connected, and who was refused.
func (c *Client) Clients(ctx context.Context) (meter.Clients, error) {
	return ask[meter.Clients](ctx, c, "/clients")
}

// DialKafka returns a connection on which the broker speaks the Kafka protocol, and denies nothing. In a cluster an
// address that it has given leads to that box. A caller whom the socket does not admit gets an error that wraps
// fs.ErrPermission.
func (c *Client) DialKafka(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	if err = upgrade(conn, address); !stop() {
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func upgrade(conn net.Conn, address string) error {
	const request = "GET /kafka?address=%s HTTP/1.1\r\nHost: kedge\r\nConnection: Upgrade\r\nUpgrade: kafka\r\n\r\n"
	if _, err := fmt.Fprintf(conn, request, url.QueryEscape(address)); err != nil {
		return err
	}
	// The broker says nothing more until it is asked, so the reader takes none of what follows.
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("only root, the broker's user and its group may use its socket: %w", fs.ErrPermission)
	case response.StatusCode == http.StatusBadGateway:
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxRequestBytes)) // part of it is better than none
		return &net.OpError{Op: "dial", Net: "through " + conn.RemoteAddr().String(), Err: errors.New(strings.TrimSpace(string(reason)))}
	case response.StatusCode != http.StatusSwitchingProtocols:
		return fmt.Errorf("the broker's socket answered %s", response.Status)
	}
	return nil
}

// AddDisk is store.Store.AddDisk, for an absolute path.
func (c *Client) AddDisk(ctx context.Context, path string) error {
	return c.change(ctx, "/disks/add", target{Path: path})
}

// DrainDisk is store.Store.DrainDisk.
func (c *Client) DrainDisk(ctx context.Context, id disk.ID) error {
	return c.change(ctx, "/disks/drain", target{ID: id})
}

// RetireDisk is store.Store.RetireDisk.
func (c *Client) RetireDisk(ctx context.Context, id disk.ID) error {
	return c.change(ctx, "/disks/retire", target{ID: id})
}

func ask[Answer any](ctx context.Context, c *Client, route string) (answer Answer, _ error) {
	reply, err := c.call(ctx, http.MethodGet, route, nil)
	if err == nil {
		err = json.Unmarshal(reply, &answer)
	}
	return answer, err
}

func (c *Client) change(ctx context.Context, route string, request any) error {
	body, err := json.Marshal(request)
	if err == nil {
		_, err = c.call(ctx, http.MethodPost, route, body)
	}
	return err
}

func (c *Client) call(ctx context.Context, method, route string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://kedge"+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("only root, the broker's user and its group may use %s", c.socket)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no broker answers (is it running, and with this --socket?): %w", failure.Err)
	} else if err != nil {
		return nil, err
	}
	// Sent in one piece, a refusal is whole even if the connection is then reset.
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err = errors.Join(err, response.Body.Close()); response.StatusCode != http.StatusOK {
		return nil, errors.New(strings.TrimSpace(string(reply)))
	}
	return reply, err
}
