import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Scanner;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;
import redis.clients.jedis.Pipeline;
import redis.clients.jedis.Transaction;

/** One Jedis pool serves a login store, a work queue and a transfer while the server is killed twice. */
public class JedisJobs {
    static final Scanner INPUT = new Scanner(System.in);
    static final String WITHDRAW = "return redis.call('DECRBY', KEYS[1], ARGV[1])";

    public static void main(String[] args) {
        JedisPoolConfig config = new JedisPoolConfig();
        config.setTestOnBorrow(true);
        config.setJmxEnabled(false);
        try (JedisPool pool = new JedisPool(config, URI.create(System.getenv("REDIS_URL")), 30_000)) {
            try (Jedis jedis = pool.getResource()) {
                jedis.hmset("login", Map.of("user", "Zo\u00eb", "role", "admin"));
                jedis.expire("login", 600);
                jedis.mset("from", "100", "to", "0");
                Pipeline pipeline = jedis.pipelined();
                for (int job = 0; job < 1000; job++) {
                    pipeline.lpush("queue", "job-" + job);
                }
                expect(1000L, pipeline.syncAndReturnAll().get(999));
            }
            crashServer();
            try (Jedis jedis = pool.getResource()) {
                expect(Map.of("user", "Zo\u00eb", "role", "admin"), jedis.hgetAll("login"));
                expect(true, jedis.ttl("login") > 0);
                expect("job-0", jedis.brpoplpush("queue", "working", 5));
                jedis.watch("from");
                Transaction transfer = jedis.multi();
                transfer.decrBy("from", 30);
                transfer.incrBy("to", 30);
                expect(List.of(70L, 30L), transfer.exec());
                expect(65L, jedis.evalsha(jedis.scriptLoad(WITHDRAW), 1, "from", "5"));
            }
            crashServer();
            try (Jedis jedis = pool.getResource()) {
                expect(List.of("65", "30"), jedis.mget("from", "to"));
                expect(List.of("job-0"), jedis.lrange("working", 0, -1));
                expect(999L, jedis.llen("queue"));
            }
        }
        System.out.println("done");
    }

    static void crashServer() {
        System.out.println("crash");
        INPUT.nextLine();
    }

    static void expect(Object expected, Object actual) {
        if (!Objects.equals(expected, actual)) {
            throw new AssertionError("expected " + expected + " but got " + actual);
        }
    }
}
