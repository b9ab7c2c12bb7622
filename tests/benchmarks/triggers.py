"""CPU time to deliver 10,000 stream records with both images to a handler that does nothing,
against the time that writing them through boto3 took: one by one, and in batches of 25."""

import gc
import time

from tests.benchmarks.measuring import ratio_row, seconds_per_call, take_turns
from tests.benchmarks.workload import NAME, batches, filled_emulator, order

STREAM = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}


def rows(scale):
    size, db = scale.count(10_000, least=25), filled_emulator(0)
    client = db.client()
    client.update_table(TableName=NAME, StreamSpecification=STREAM)
    db.trigger(NAME, lambda event, context: None)
    puts = [{"TableName": NAME, "Item": order(number)} for number in range(size)]
    in_batches = list(batches(size))

    def writing(method, requests):
        with db.snapshot():
            return len(requests) * seconds_per_call(lambda each: method(**each), requests)

    def delivering():
        with db.snapshot():
            for batch in in_batches:
                client.batch_write_item(**batch)
            gc.collect()  # Or delivery pays for a collection that the writes have brought near.
            start = time.process_time()
            done = db.deliver()
            seconds = time.process_time() - start
        assert sum(len(each.event["Records"]) for each in done.invocations) == size
        return seconds

    delivery, singly, batched = take_turns(
        scale.rounds,
        delivering,
        lambda: writing(client.put_item, puts),
        lambda: writing(client.batch_write_item, in_batches),
    )
    yield ratio_row(f"Delivering {size:,} records / their PutItems", delivery, singly, 0.5)
    yield ratio_row(f"Delivering {size:,} records / their BatchWriteItems", delivery, batched, 0.5)
