"""A worker that knows only Ergo's protocol: a job's name is its group, its data the body, and attributes go unread."""

import json
import threading


class ErgoWorker:
    """`seen` has the group and data of each message, and `unreadable` each that was no request. `held` never ends."""

    def __init__(self, sqs, requests, results):
        self.seen, self.unreadable = [], []
        self._sqs, self._requests, self._results = sqs, requests, results
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def _serve(self):
        while not self._stopped.is_set():
            reply = self._sqs.receive_message(QueueUrl=self._requests, WaitTimeSeconds=2, AttributeNames=["All"])
            for message in reply.get("Messages", ()):
                try:
                    self._answer(message["MessageId"], message["Attributes"]["MessageGroupId"], message["Body"])
                except (KeyError, ValueError):
                    self.unreadable.append(message)
                self._sqs.delete_message(QueueUrl=self._requests, ReceiptHandle=message["ReceiptHandle"])

    def _answer(self, job_id, name, body):
        self.seen.append((name, data := json.loads(body)))
        if name == "double":
            outcome = {"data": 2 * data["number"], "metadata": {"status": 200, "error": None}}
        elif name == "held":
            outcome = {"metadata": {"status": 0, "error": None}}
        else:
            outcome = {"metadata": {"status": 404, "error": {"message": f"No task {name}", "traceback": None}}}
        result = json.dumps({"taskId": name, "jobId": job_id, **outcome})
        self._sqs.send_message(QueueUrl=self._results, MessageBody=result, MessageGroupId=name)
