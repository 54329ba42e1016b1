package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"kedge/config"
	"kedge/io/lograte"
	"kedge/io/vfs"
	"kedge/net/auth"
	"kedge/net/cluster"
	"kedge/net/meter"
	"kedge/net/server"
	"kedge/net/uplink"
	"kedge/net/web"
	"kedge/store"
	"kedge/sysctl"
	"kedge/systemd"
)

const (
	// maxOpenFiles keeps the segments' mappings well inside the default vm.max_map_count of 65,530.
	maxOpenFiles = 32 << 10
	// Of the descriptor limit, a third is for cached files and half for connections. The rest is for ledgers, listeners,
	// and the files that replies keep open.
	filesShare       = 3
	connectionsShare = 2
)

// A daemon is the running broker's parts, in the order that serve makes them.
type daemon struct {
	flags    *settingsFlags
	socket   string
	logger   *slog.Logger
	settings *config.Broker // as the broker was started; the store has those in force
	store    *store.Store
	guard    *auth.Guard
	meter    *meter.Meter
	uplinks  *uplink.Uplinks
	kafka    *server.Server
	// These are nil on a box that runs alone.
	wire *cluster.Wire
	port net.Listener
	node *cluster.Node

	lastCheck hostCheck
}

func serveCommand() *cobra.Command {
	d := &daemon{flags: new(settingsFlags)}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long:  "Run the broker until SIGTERM. It needs no configuration file and no format step. Flags win over the file.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return d.serve(command.Context()) },
	}
	d.flags.bind(command)
	command.Flags().StringVar(&d.socket, "socket", "", "take local commands on this Unix `SOCKET` (default @kedge/PORT, by the first listener)")
	return command
}

func (d *daemon) serve(ctx context.Context) (err error) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	tuneRuntime()
	d.logger = slog.New(lograte.New(newLogger().Handler()))
	if err := d.loadSettings(); err != nil {
		return err
	}
	descriptors, err := sysctl.DescriptorLimit()
	if err != nil {
		return err
	}
	inherited, err := systemd.Listeners()
	if err != nil {
		return err
	}

	d.logger.Info("starting", "version", version)
	if d.store, err = store.Open(store.Options{
		FS: new(vfs.OS), StateDir: os.Getenv("STATE_DIRECTORY"), Host: "/", Settings: d.settings, Logger: d.logger,
		MaxOpenFiles: min(descriptors/filesShare, maxOpenFiles),
	}); err != nil {
		return err
	}
	// Until here a signal just ends the process: opening can wait for a disk, and is safe to cut short anywhere.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	defer func() {
		if err = errors.Join(err, d.store.Close()); err == nil {
			d.logger.Info("stopped")
		}
	}()
	if d.guard, err = auth.NewGuard(d.store, d.logger); err != nil {
		return err
	}
	defer d.guard.Close()
	d.meter = meter.New(d.logger)
	part, err := d.joinCluster(ctx)
	if err != nil {
		return err
	}
	defer part()
	d.uplinks = d.newUplinks()
	d.kafka = server.New(server.Options{
		Store: d.store, Node: d.node, Uplinks: d.uplinks, Guard: d.guard, Meter: d.meter, Logger: d.logger,
		Descriptors: descriptors / connectionsShare, Memory: d.settings.MemoryLimit,
	})
	if d.node != nil {
		go d.wire.Serve(d.port, d.node, d.kafka.ServeRelayed) // ends with the port
	}
	socket := cmp.Or(d.socket, web.SocketForPort(d.settings.Listeners[0].Port))
	broker := web.Broker{Store: d.store, Node: d.node, Meter: d.meter, Uplinks: d.uplinks, ServeKafka: d.kafka.ServeLocal, DialBox: d.dialBox}
	if admin, err := web.ListenAdmin(socket, broker, d.logger); err != nil {
		d.logger.Warn("local commands cannot reach this broker; clients are served all the same", "error", err)
	} else {
		defer admin.Close()
	}
	if err := d.kafka.Listen(ctx, inherited); err != nil {
		return err
	}

	serving, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	served := make(chan error, 1)
	go func() { served <- d.kafka.Serve(serving) }()
	stopUplinks := d.uplinks.Start()
	defer d.serveHTTP(ctx)()
	d.announceReady(ctx)
	go func() { logFindings(d.logger, d.hostFindings()) }() // ends within seconds, whatever the disks do
	debug.FreeOSMemory()                                    // what recovery read

	err = d.run(ctx, hangUps)
	stop() // a second signal ends the process at once
	d.announceStopping()
	stopUplinks()
	if d.node != nil {
		d.node.Leave()
	}
	end()
	return errors.Join(err, <-served)
}

// run returns when the broker should stop.
func (d *daemon) run(ctx context.Context, hangUps <-chan os.Signal) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.store.Outranked():
			return errors.New("a disk has come late with a newer catalog; stopping, so that the next start takes it")
		case <-hangUps:
			d.announceReload(d.reload)
		}
	}
}
