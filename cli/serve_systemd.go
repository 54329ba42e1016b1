package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"kedge/net/web"
	"kedge/systemd"
)

// stopAllowance is how long a stop may take, besides waiting for a disk to be found hung.
const stopAllowance = time.Minute

func newLogger() *slog.Logger { return slog.New(systemd.LogHandler()) }

// announceReady does not block. ctx ends when the broker begins to stop.
func (d *daemon) announceReady(ctx context.Context) {
	d.warnIfUnheard(systemd.Ready(d.statusLine()))
	go systemd.Watch(ctx, systemd.Vitals{Pulse: d.pulse, Excused: d.store.WaitsForDisk, Status: d.statusLine}, d.warnIfUnheard)
	if d.node != nil {
		go d.announceJoined(ctx)
	}
}

// announceJoined keeps a box that joins at once from saying that it does not serve, until the watchdog's first beat.
func (d *daemon) announceJoined(ctx context.Context) {
	const looks, pause = 75, 200 * time.Millisecond
	for range looks {
		if time.Sleep(pause); ctx.Err() != nil {
			return
		} else if d.store.InTouch() {
			d.warnIfUnheard(systemd.Status(d.statusLine()))
			return
		}
	}
}

func (d *daemon) pulse() {
	d.kafka.Pulse()
	d.store.Pulse()
}

func (d *daemon) statusLine() string {
	var topics, online int
	for _, topic := range d.store.Topics() {
		if !isBrokersOwn(topic.Name) {
			topics++
		}
	}
	disks := d.store.Glance()
	for _, disk := range disks {
		if disk.Online != nil {
			online++
		}
	}
	line := fmt.Sprintf("Serving %s and %s; %d of %s online", count(d.kafka.Connections(), "connection", "connections"),
		count(topics, "topic", "topics"), online, count(len(disks), "disk", "disks"))
	switch c := web.ReportOnCluster(d.store, d.node); {
	case c == nil:
		return line
	case !c.InTouch:
		return printable("Not serving: " + c.WhyIdle().What)
	default:
		return fmt.Sprintf("%s; %d of %s live, controller %s; %s under-replicated", line, c.Live(), count(len(c.Boxes), "box", "boxes"),
			nodeOrNone(c.Controller), count(c.UnderReplicated, "partition", "partitions"))
	}
}

// announceReload runs reload, which logs its own outcome.
func (d *daemon) announceReload(reload func() error) {
	d.warnIfUnheard(systemd.Reloading())
	_ = reload() // after an error the old settings stand, so the broker is ready either way
	d.warnIfUnheard(systemd.Ready(d.statusLine()))
}

func (d *daemon) announceStopping() {
	d.warnIfUnheard(systemd.Stopping())
	systemd.ProlongStop(d.settings.Disks.HangTimeout + stopAllowance)
}

func (d *daemon) warnIfUnheard(err error) {
	if err != nil {
		d.logger.Warn("cannot notify systemd", "error", err)
	}
}
