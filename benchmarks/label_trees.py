"""The label trees that ours is compared with, on the word and character SVM's features."""

import tempfile
import time

import numpy as np
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, Normalizer

from benchmarks.peers import words_and_characters


class LabelTree:
    """A library's tree at its default settings, on one thread. ``y`` has a list for each text."""

    seconds_writing = 0.0

    def fit(self, X, y):
        self.vectorizer = make_pipeline(words_and_characters(), Normalizer())
        binarizer = MultiLabelBinarizer(sparse_output=True)
        members = binarizer.fit_transform(y)
        self.classes_ = binarizer.classes_
        self.folder = tempfile.TemporaryDirectory()
        self._train(self.vectorizer.fit_transform(X).astype(np.float32), members)
        return self

    def predict_top(self, X, k):
        best = self._best(self.vectorizer.transform(X).astype(np.float32), k)
        return [self.classes_[columns].tolist() for columns in best], None


class NapkinXC(LabelTree):
    def _train(self, features, members):
        from napkinxc.models import PLT

        self.tree = PLT(self.folder.name, threads=1, seed=0)
        self.tree.fit(features, members.astype(np.float32))

    def _best(self, features, k):
        return self.tree.predict(features, top_k=k)


class Omikuji(LabelTree):
    """It trains only from a file. ``seconds_writing`` is not counted against it."""

    def _train(self, features, members):
        import omikuji

        has_features = features.getnnz(axis=1) > 0  # it cannot read a line without any
        features, members = features[has_features], members[has_features]
        path = f"{self.folder.name}/texts"
        started = time.process_time()
        with open(path, "wb") as file:
            file.write(b"%d %d %d\n" % (*features.shape, members.shape[1]))
            dump_svmlight_file(features, members, file, multilabel=True)
        self.seconds_writing = time.process_time() - started
        self.tree = omikuji.Model.train_on_data(path, n_threads=1)
        self.tree.init_prediction_thread_pool(1)

    def _best(self, features, k):
        rows = (zip(row.indices.tolist(), row.data.tolist(), strict=True) for row in features)
        return [[column for column, _ in self.tree.predict(row, top_k=k)] for row in rows]
