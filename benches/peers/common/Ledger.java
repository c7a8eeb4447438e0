import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.BatchStatement;
import com.datastax.oss.driver.api.core.cql.BatchType;
import com.datastax.oss.driver.api.core.cql.PreparedStatement;
import com.datastax.oss.driver.api.core.cql.SimpleStatement;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Semaphore;

/** A Cassandra table with a row for every award. A process has one, and each of its tasks has a writer. */
final class Ledger {
  private static final Duration SCHEMA_TIMEOUT = Duration.ofSeconds(60);
  private static final Duration WRITE_TIMEOUT = Duration.ofSeconds(30);

  private final CqlSession cassandra;
  private final PreparedStatement insert;

  /** Connects, and creates the keyspace and the table. */
  Ledger(String host, String keyspace) {
    cassandra = CqlSession.builder()
        .addContactPoint(new InetSocketAddress(host, 9042))
        .withLocalDatacenter("datacenter1")
        .build();
    String table = keyspace + ".ledger";
    create("KEYSPACE " + keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
    create("TABLE " + table
        + " (player text, t timestamp, id text, mini text, xp int, PRIMARY KEY ((player), t, id, mini))");
    insert = cassandra.prepare("INSERT INTO " + table + " (player, t, id, mini, xp) VALUES (?, ?, ?, ?, ?)");
  }

  private void create(String what) {
    cassandra.execute(SimpleStatement.newInstance("CREATE " + what).setTimeout(SCHEMA_TIMEOUT));
  }

  /** A writer with at most this many writes in flight. */
  Writer writer(int limit) {
    return new Writer(limit);
  }

  final class Writer {
    private final int limit;
    private final Semaphore room;
    private volatile Throwable failure;

    private Writer(int limit) {
      this.limit = limit;
      room = new Semaphore(limit);
    }

    /** Starts to write one player's part of a match, as one batch. Waits only for room. */
    void start(Match match) {
      var endedAt = Instant.ofEpochSecond(match.seconds());
      var batch = BatchStatement.builder(BatchType.UNLOGGED).setTimeout(WRITE_TIMEOUT);
      for (Award award : match.awards()) {
        batch.addStatement(insert.bind(award.player(), endedAt, match.id(), award.mini(), award.xp()));
      }
      room.acquireUninterruptibly();
      cassandra.executeAsync(batch.build()).whenComplete((done, error) -> {
        if (error != null) {
          failure = error;
        }
        room.release();
      });
    }

    /** Waits for every write that was started, and throws if one failed. */
    void flush() {
      room.acquireUninterruptibly(limit);
      room.release(limit);
      if (failure != null) {
        throw new IllegalStateException("a write to the ledger failed", failure);
      }
    }
  }
}
