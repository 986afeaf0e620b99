<?php
// Asks Symfony's rate limiter for one token more than its limit, and prints how many it admits. Its state and its lock are both in Tally.

declare(strict_types=1);

require 'Symfony/Component/Cache/autoload.php';
require 'Symfony/Component/Lock/autoload.php';
require 'Symfony/Component/RateLimiter/autoload.php';

use Symfony\Component\Cache\Adapter\RedisAdapter;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Store\RedisStore;
use Symfony\Component\RateLimiter\RateLimiterFactory;
use Symfony\Component\RateLimiter\Storage\CacheStorage;

function admitted(string $addr, string $policy, int $limit): int
{
    $redis = RedisAdapter::createConnection("redis://$addr");
    $pace = $policy === 'token_bucket' ? ['rate' => ['interval' => '1 hour']] : ['interval' => '1 hour'];
    $limiters = new RateLimiterFactory(
        ['id' => $policy, 'policy' => $policy, 'limit' => $limit] + $pace,
        new CacheStorage(new RedisAdapter($redis)),
        new LockFactory(new RedisStore($redis)),
    );
    $count = 0;
    for ($i = 0; $i <= $limit; $i++) {
        $count += (int) $limiters->create('ada')->consume()->isAccepted();
    }
    return $count;
}

echo admitted($argv[1], $argv[2], (int) $argv[3]), "\n";
