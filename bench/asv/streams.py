from sklearn.metrics import average_precision_score, balanced_accuracy_score

import synthmark as sm

from .common import VERSION, error, events


class Dsn:
    version = VERSION

    def setup_cache(self):
        return sm.streams.DSNClassifier(random_state=0).fit(*events(10_000, 10))

    def setup(self, model):
        self.x, self.y = events(20_000, 10, seed=1)

    def time_fit(self, model):
        sm.streams.DSNClassifier(random_state=0).fit(self.x, self.y)

    def peakmem_fit(self, model):
        sm.streams.DSNClassifier(random_state=0).fit(self.x, self.y)

    def time_score_1000_single_rows(self, model):
        for i in range(1000):
            model.predict_proba(self.x[i : i + 1])

    def time_tam(self, model):
        sm.streams.TAM(random_state=0).fit_resample(self.x, self.y)

    def track_pr_auc_error(self, model):
        return error(1 - average_precision_score(self.y, model.predict_proba(self.x)[:, 1]), 0.01)

    def track_balanced_error(self, model):
        return error(1 - balanced_accuracy_score(self.y, model.predict(self.x)), 0.01)
