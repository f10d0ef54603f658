package contract

import "strings"

const (
	errgroup = "golang.org/x/sync/errgroup"
	grpc     = "google.golang.org/grpc"
	pgx      = "github.com/jackc/pgx"
	redis    = "github.com/redis/go-redis"
	gin      = "github.com/gin-gonic/gin"
	echo     = "github.com/labstack/echo"

	fails  = Fails | Watches
	remote = fails | Network
	cursor = Opens | Streams | Carries
)

var (
	exchanges = []string{gin + ".Context", echo + ".Context", "belay/middleware/web.Context"}
	streams   = []string{"io.Reader", "io.ReadCloser", "net/http.Response", "database/sql.Rows", pgx + ".Rows"}
	releases  = []string{"Close", "Release", "Rollback"} // as in io.Closer, pgxpool.Conn and driver.Tx
)

// rows gives a contract to each of the names in each of the packages or types.
// The name "*" stands for all that have no row of their own.
var rows = []struct {
	owners, names string
	op            Op
	effect        Effect
}{
	// Contexts.
	{"context", "Background TODO", Background, Pure},
	{"context", "WithCancel WithCancelCause", WithCancel, Derives},
	{"context", "WithDeadline WithDeadlineCause WithTimeout WithTimeoutCause", WithDeadline, Derives},
	{"context", "WithValue", WithValue, Derives | Ignores},
	{"context", "WithoutCancel", WithoutCancel, Ignores},
	{"context", "AfterFunc", AfterFunc, Watches},
	{"context", "Cause", Err, fails},
	{"context.Context", "Err", Err, fails},
	{"context.Context", "Done", Done, Watches},
	{"context.Context", "Value Deadline", None, Ignores | Pure},
	{"os/signal", "NotifyContext", WithSignal, Derives},
	{"runtime/pprof", "Do", CallBack, 0},

	// Goroutines and locks.
	{"sync.WaitGroup", "Add", Add, 0},
	{"sync.WaitGroup", "Done", Finish, 0},
	{"sync.WaitGroup " + errgroup + ".Group", "Go", Go, 0},
	{"sync.WaitGroup " + errgroup + ".Group", "Wait", Wait, Joins},
	{errgroup + ".Group", "SetLimit", None, Pure},
	{errgroup, "WithContext", WithGroup, Derives},
	{"sync.Mutex sync.RWMutex sync.Locker", "Lock RLock", Lock, 0},
	{"sync.Mutex sync.RWMutex belay/cancel.Mutex", "TryLock TryRLock", TryLock, 0},
	{"sync.Mutex sync.RWMutex sync.Locker belay/cancel.Mutex", "Unlock RUnlock", Unlock, 0},
	{"sync.Cond", "Wait", CondWait, Joins},
	{"sync.Cond", "Signal Broadcast", None, Pure},
	{"sync.Once", "Do", Once, 0},
	{"sync", "OnceFunc OnceValue OnceValues", OnceFunc, 0},
	{"sync.Map", "Store", Register, 0},
	{"sync.Map", "Delete LoadAndDelete CompareAndDelete Clear", Unregister, 0},
	{"sync/atomic", "*", Atomic, 0},
	{"golang.org/x/sync/semaphore.Weighted", "Acquire", Acquire, fails},
	{"golang.org/x/sync/semaphore.Weighted", "Release", Release, 0},
	{"golang.org/x/sync/singleflight.Group", "Do DoChan", Share, 0},

	// Time.
	{"time", "Sleep", None, Sleeps | Pure},
	{"time", "After", After, 0},
	{"time", "Tick", Tick, 0},
	{"time", "NewTimer", NewTimer, 0},
	{"time", "NewTicker", NewTicker, 0},
	{"time", "AfterFunc", Schedule, 0},
	{"time.Timer time.Ticker", "Stop", StopTimer, 0},
	{"time.Timer time.Ticker", "Reset", ResetTimer, 0},

	// Errors, logs and exits.
	{"errors", "New Join", NewError, Pure},
	{"fmt", "Errorf", NewError, Pure},
	{"errors", "Is", ErrorsIs, Pure},
	{"error", "Error", None, Pure},
	{"fmt", "Print Printf Println Sprint Sprintf Sprintln", None, Ignores | Pure},
	{"log log/slog math strconv strings time unicode/utf8 path path/filepath net/url", "*", None, Ignores | Pure},
	{"strings.Builder bytes bufio fmt io encoding/json encoding/xml encoding/binary encoding/gob", "*", None, Borrows},
	{"log log.Logger", "Fatal Fatalf Fatalln Panic Panicf Panicln", None, NeverReturns},
	{"*", "Fatal Fatalf Fatalln FailNow Panic Panicf", None, NeverReturns}, // any method that copies those of log and testing
	// In zerolog, the Msg that follows ends the program.
	{"github.com/rs/zerolog.Logger github.com/rs/zerolog/log", "Fatal Panic", None, NeverReturns},
	{"os", "Exit", None, NeverReturns},
	{"runtime", "Goexit", None, NeverReturns},

	// Streams, files and processes.
	{"io.Reader os.File", "Read", None, Reads | Borrows},
	{"io", "ReadFull ReadAtLeast", None, Reads | Borrows},
	{"bufio.Reader", "Read ReadByte ReadBytes ReadLine ReadRune ReadSlice ReadString", None, Reads | Borrows},
	{"bufio.Scanner", "Scan", Advance, Reads | Borrows},
	{"bufio.Scanner", "Err", None, fails | Borrows},
	{"bufio", "NewReader NewReaderSize NewScanner", None, Carries | Borrows},
	{"fmt", "Fscan Fscanf Fscanln Scan Scanf Scanln", None, Reads | Borrows},
	{"encoding/json.Decoder encoding/xml.Decoder encoding/gob.Decoder", "Decode", None, Reads | Borrows},
	{"encoding/json encoding/xml", "Unmarshal", None, Fills | Borrows},
	{"os", "Open OpenFile Create CreateTemp", None, Opens | Pure},
	{"os/exec", "CommandContext", None, Streams | Carries},
	{"os/exec.Cmd", "Run Start Output CombinedOutput", None, fails},
	{"os/exec.Cmd", "Wait", None, Joins | Watches},

	// The network.
	{"net crypto/tls", "Dial DialTimeout DialTCP DialUnix DialWithDialer", None, Opens | Network | Pure},
	{"net.Dialer crypto/tls.Dialer", "Dial", None, Opens | Network | Pure},
	{"net.Dialer crypto/tls.Dialer", "DialContext", None, Opens | remote | Pure},
	{"net", "Listen ListenPacket ListenTCP ListenUDP", None, Opens | Pure},
	{"net.Listener net.TCPListener net.UnixListener", "Accept AcceptTCP AcceptUnix", None, Opens | Network | Borrows},
	{"net.Conn net.conn crypto/tls.Conn", "Read", None, Reads | Network | Borrows},
	{"net.PacketConn net.UDPConn", "ReadFrom ReadFromUDP", None, Reads | Network | Borrows},
	{"net", "LookupAddr LookupHost LookupIP LookupSRV LookupTXT", None, Network | Pure},
	{"net.Resolver", "*", None, remote | Pure},
	{"crypto/tls.Conn", "HandshakeContext", None, remote | Borrows},
	{"net/http", "NewRequestWithContext", None, Carries},
	{"net/http.Request", "WithContext Clone", None, Carries | Borrows},
	{"net/http.Request", "Context", ContextOf, Derives},
	{"net/http.Request net/http.Header", "*", None, Ignores | Borrows},
	{"net/http.Client", "Do", None, remote | cursor | SelfCloses | Borrows},
	{"net/http.RoundTripper net/http.Transport", "RoundTrip", None, remote | cursor | SelfCloses | Borrows},
	{"net/http net/http.Client", "Get Head Post PostForm", None, Opens | Network},
	{"net/http.Handler net/http.HandlerFunc", "ServeHTTP", None, Watches},
	{"net/http.Server", "Shutdown", None, fails | ShutsDown},

	// database/sql closes rows and rolls a transaction back when the context ends.
	{"database/sql.DB database/sql.Conn database/sql.Tx database/sql.Stmt", "ExecContext PingContext PrepareContext", None, remote | Borrows},
	{"database/sql.DB database/sql.Conn database/sql.Tx database/sql.Stmt", "QueryContext BeginTx", None, remote | cursor | SelfCloses | Borrows},
	{"database/sql.DB database/sql.Conn database/sql.Tx database/sql.Stmt", "QueryRowContext", None, Watches | Network | Streams | Carries | Borrows},
	{"database/sql.DB database/sql.Tx database/sql.Stmt", "Query Begin", None, Opens | Network | Borrows},
	{"database/sql.DB database/sql.Tx database/sql.Stmt", "Exec Ping QueryRow Commit", None, Network | Borrows},
	{"database/sql.DB", "Conn", None, remote | Opens | Borrows},
	{"database/sql.Rows " + pgx + ".Rows", "Next", Advance, Borrows},
	{"database/sql.Rows " + pgx + ".Rows", "Err", None, fails | Borrows},
	{"database/sql.Row " + pgx + ".Row", "Scan", None, fails | Fills | Borrows},

	// pgx does neither. Its Rollback and Close give up the connection whatever
	// has become of the context. A nested transaction's Rollback does not, but
	// its type does not tell it apart.
	{pgx + ".Conn " + pgx + ".Tx " + pgx + "/pgxpool.Pool " + pgx + "/pgxpool.Conn", "Exec Ping CopyFrom Commit", None, remote | Borrows},
	{pgx + ".Conn " + pgx + ".Tx " + pgx + "/pgxpool.Pool " + pgx + "/pgxpool.Conn", "Query", None, remote | cursor | Borrows},
	{pgx + ".Conn " + pgx + ".Tx " + pgx + "/pgxpool.Pool " + pgx + "/pgxpool.Conn", "QueryRow", None, Watches | Network | Streams | Carries | Borrows},
	{pgx + ".Conn " + pgx + ".Tx " + pgx + "/pgxpool.Pool " + pgx + "/pgxpool.Conn", "Begin BeginTx Acquire", None, remote | Opens | Borrows},
	{pgx + ".Conn " + pgx + ".Tx " + pgx + "/pgxpool.Tx " + pgx + "/pgconn.PgConn", "Rollback Close", None, Ignores | Borrows},
	{pgx, "Connect ConnectConfig", None, remote | Opens},

	// gRPC. A new client only starts to connect, and a stream ends with its context.
	{grpc + ".ClientConn " + grpc + ".ClientConnInterface", "Invoke", None, remote},
	{grpc + ".ClientConn " + grpc + ".ClientConnInterface", "NewStream", None, remote | Streams | Carries},
	{grpc, "Dial DialContext NewClient", None, Opens},
	{grpc + "/metadata", "NewOutgoingContext NewIncomingContext AppendToOutgoingContext", WithValue, Derives | Ignores},

	// A command of go-redis holds its error, which Err and Result return.
	{redis + ".cmdable " + redis + ".Cmdable " + redis + ".SentinelClient", "*", None, remote | Borrows},
	{redis + ".StringCmdable " + redis + ".GenericCmdable " + redis + ".HashCmdable " + redis + ".ListCmdable", "*", None, remote | Borrows},
	{redis + ".SetCmdable " + redis + ".SortedSetCmdable " + redis + ".StreamCmdable " + redis + ".ScriptingFunctionsCmdable", "*", None, remote | Borrows},
	{redis + ".Script", "Run RunRO Eval EvalRO EvalSha EvalShaRO", None, remote | Borrows},
	{redis + ".SentinelClient", "Subscribe PSubscribe", None, 0},

	// Web frameworks. Gin has its request in a field.
	{echo + ".Context", "Request", None, Carries | Borrows},
	{gin + ".Context " + echo + ".Context", "*", None, Borrows},

	// Belay.
	{"belay/cancel belay/stream", "*", None, fails | Borrows},
	{"belay/future belay/select belay/pool", "*", Manage, fails | Borrows},
	{"belay/cancel", "Check", Err, fails},
	{"belay/cancel", "Sleep", None, fails | Sleeps | Pure},
	{"belay/cancel", "Wrap", Wrap, Ignores | Pure},
	{"belay/service", "Hard", None, Ignores | Pure},
	{"belay/cancel", "Why", None, Ignores | Pure},
	{"belay/cancel", "Merge", WithSignal, Derives},
	{"belay/cancel", "Shield NewToken", None, Borrows},
	{"belay/cancel.Mutex", "Lock", Acquire, fails},
	{"belay/future", "Void Recover Timeout Named Retry", Wrap, 0},
	{"belay/future", "Go", Manage, StartsTask | Borrows},
	{"belay/future", "Spawn", Manage, Borrows},
	{"belay/future", "NewScope NewSet", None, Borrows},
	{"belay/future.Task belay/stream.Stream", "OnDiscard", Self, 0},
	{"belay/future.Promise", "Resolve", None, 0},
	{"belay/select", "Send", Manage, 0},
	{"belay/pool", "WithClient", WithValue, Derives | Ignores},
	{"belay/stream", "New Map MapUnordered Filter Until", Manage, Borrows},
	{"belay/stream.Stream", "All", None, Borrows},
	{"belay/stream.Reader belay/stream.Writer", "Bind", None, Borrows},
	{"belay/stream.Reader", "Read ReadAll ReadFrame ReadFull ReadJSON ReadLine ReadToken ReadUntil Peek", None, remote | Borrows},
	{"belay/stream.Listener", "Accept", None, remote | Opens | Borrows},
	{"belay/stream.Writer", "Flush", None, remote | Borrows},
	{"belay/stream", "Copy", None, remote | Borrows},
	{"belay/stream.Queue", "Send", None, fails},
	{"belay/stream.Queue", "TrySend", None, 0},
	{"belay/stream.Permit", "Send", None, 0},
	{"belay/future.Scope belay/pool.Pool belay/stream.Writer", "Shutdown", None, fails | ShutsDown | Borrows},
}

var table = func() map[string]Contract {
	table := map[string]Contract{}
	for _, row := range rows {
		for owner := range strings.FieldsSeq(row.owners) {
			for name := range strings.FieldsSeq(row.names) {
				table[owner+"."+name] = Contract{row.op, row.effect | Listed}
			}
		}
	}
	return table
}()
